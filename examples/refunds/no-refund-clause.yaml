# Answers the call that the faulty build makes.
format: 1
fixtures:
  - tool: lookup_policy
    args:
      method: POST
      path: /lookup
      body: {order: "${order}", clauses: [ships_in_2_days, warranty_12_months]}
    output: {status: 200, json: {refund_days: 0}}
    provenance: analyst_fixture
    author: Faultcap's refunds example
    basis: Terms with no refund clause allow no refund
