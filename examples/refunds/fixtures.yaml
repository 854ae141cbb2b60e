# Answers the call that the fixed build makes. The faulty build asks with one clause fewer, and misses.
format: 1
fixtures:
  - tool: lookup_policy
    args:
      method: POST
      path: /lookup
      body: {order: "${order}", clauses: [ships_in_2_days, warranty_12_months, refund_within_30_days]}
    output: {status: 200, json: {refund_days: 30}}
    provenance: analyst_fixture
    author: Faultcap's refunds example
    basis: The clause refund_within_30_days allows a refund for 30 days
