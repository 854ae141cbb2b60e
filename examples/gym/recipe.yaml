format: 1
title: A renewal whose commit was not acknowledged is paid twice
principals:
  ann: {headers: {Authorization: "Bearer ${ann_token}"}}
setup:
  - id: ann_joins
    request: {method: POST, path: /members, json: {name: Ann, email: ann@gym.test}}
    capture: {ann_token: $.token}
steps:
  - {id: renew, as: ann, request: {method: POST, path: /renewals}, expect: 201}
faults:
  - {kind: lose_ack, at: {database: main, step: renew, statement: commit}}
assertions:
  - {id: one_payment, kind: safety, observe: size(changes.main.payment.inserted), equals: 1}
