format: 1
title: The first two requests race to build the catalogue, and one answers 500
steps:
  - id: cold_start
    together:
      - id: first
        request: {path: /shop/orders.json, query: {_size: 5}}
        # Any other error is not this bug, so it breaks the scenario instead of failing the assertion.
        expect: &served_or_raced
          check: response.status == 200 || response.text.matches('table \\w+ already exists')
      - id: second
        request: {path: /shop/orders.json, query: {_size: 5}}
        expect: *served_or_raced
assertions:
  - {id: both_are_served, observe: "[steps.first.status, steps.second.status].sort()", equals: [200, 200]}
