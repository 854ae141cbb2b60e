format: 1
title: A kettle returned after 12 days is refunded
setup:
  - id: buy
    request: {method: POST, path: /orders, json: {item: kettle, cents: 3900}}
    capture: {order: $.id}
steps:
  - id: ask_for_refund
    request: {method: POST, path: /refunds, json: {order: "${order}", days_since_delivery: 12}}
    expect: 200
assertions:
  - {id: refund_granted, observe: steps.ask_for_refund.json.decision, equals: refunded}
  - {id: one_refund_stored, observe: size(state.refunds), equals: 1}
