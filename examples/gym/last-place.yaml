format: 1
title: Two members both get the last place
principals:
  ann: {headers: {Authorization: "Bearer ${ann_token}"}}
  bob: {headers: {Authorization: "Bearer ${bob_token}"}}
setup:
  - id: ann_joins
    request: {method: POST, path: /members, json: {name: Ann, email: ann@gym.test}}
    capture: {ann_token: $.token}
  - id: bob_joins
    request: {method: POST, path: /members, json: {name: Bob, email: bob@gym.test}}
    capture: {bob_token: $.token}
  - id: offer
    as: ann
    request: {method: POST, path: /lessons, json: {title: Spin, places: 1}}
    capture: {lesson: $.id}
steps:
  - id: both
    interleave: true
    together:
      - {id: ann_books, as: ann, request: {method: POST, path: /bookings, json: {lesson: "${lesson}"}}, expect: [201, 409]}
      - {id: bob_books, as: bob, request: {method: POST, path: /bookings, json: {lesson: "${lesson}"}}, expect: [201, 409]}
assertions:
  - {id: one_booking, observe: size(changes.main.booking.inserted), equals: 1}
