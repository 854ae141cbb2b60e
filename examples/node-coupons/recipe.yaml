format: 1
title: A coupon can be redeemed again in another letter case
steps:
  - id: redeem
    request: {method: POST, path: /redemptions, json: {code: WELCOME10}}
    expect: 201
  - id: again
    request: {method: POST, path: /redemptions, json: {code: welcome10}}
assertions:
  - {id: second_try_is_refused, observe: steps.again.status, equals: 409}
  - {id: redeemed_once, observe: size(state.redemptions), equals: 1}
