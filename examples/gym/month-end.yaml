format: 1
title: A renewal on 31 January runs into March
clock: 2027-01-31T12:00:00Z
principals:
  ann: {headers: {Authorization: "Bearer ${ann_token}"}}
setup:
  - id: ann_joins
    request: {method: POST, path: /members, json: {name: Ann, email: ann@gym.test}}
    capture: {ann_token: $.token}
steps:
  - {id: renew, as: ann, request: {method: POST, path: /renewals}, expect: 201}
assertions:
  - {id: paid_for_february, observe: "changes.main.member.updated[0].paid_until", equals: "2027-02-28"}
