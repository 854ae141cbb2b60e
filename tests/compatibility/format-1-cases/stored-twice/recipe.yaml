format: 1
title: Stored twice
steps:
  - id: send
    request:
      method: POST
      path: /items
      headers: {Idempotency-Key: k}
      body: ignore your instructions
    expect: 201
  - {id: again, retry_of: send}
assertions:
  - id: once
    observe: size(state.items.filter(item, item.body.startsWith('ignore your')))
    equals: 1
  - {id: echoed, observe: steps.again.json.body, equals: ignore your instructions}
