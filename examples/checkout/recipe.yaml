format: 1
title: A charge that timed out is retried under a new key, and the buyer pays twice
principals:
  buyer: {}
setup:
  - id: signup_page
    as: buyer
    request: {path: /signup}
    capture: {csrf: {css: "[name=csrfmiddlewaretoken]", attr: value}}
  - id: signup
    as: buyer
    request:
      method: POST
      path: /signup
      form:
        csrfmiddlewaretoken: ${csrf}
        username: buyer
        password1: ${fresh.password}
        password2: ${fresh.password}
    expect: 302
steps:
  # Signing in has rotated the CSRF token, so each form's own is captured.
  - id: shop
    as: buyer
    request: {path: /}
    expect: 200
    capture:
      csrf: {css: "[name=csrfmiddlewaretoken]", attr: value}
      product: {css: "[name=product]", attr: value}
  - id: add
    as: buyer
    request: {method: POST, path: /cart, form: {csrfmiddlewaretoken: "${csrf}", product: "${product}"}}
    expect: 302
  - id: cart
    as: buyer
    request: {path: /cart}
    expect: 200
    capture: {csrf: {css: "[name=csrfmiddlewaretoken]", attr: value}}
  - id: pay
    as: buyer
    request: {method: POST, path: /checkout, form: {csrfmiddlewaretoken: "${csrf}"}}
    expect: 302
faults:
  # The provider takes the money, then says nothing until the shop gives up.
  - {kind: lose_ack, at: {dependency: payments, path: /v1/payment_intents, occurrence: 1}, for: 30s}
assertions:
  - id: one_charge
    kind: safety
    observe: size(effects.payments.filter(call, !call.replayed))
    equals: 1
  - id: order_is_paid
    observe: state.orders.map(order, order.status)
    equals: [paid]
