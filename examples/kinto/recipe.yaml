format: 1
title: The permissions listing answers 500 once a group includes every signed-in user
principals:
  alice: {basic: {user: alice, password: "${fresh.alice}"}}
setup:
  - id: account
    request: {method: PUT, path: /v1/accounts/alice, json: {data: {password: "${fresh.alice}"}}}
steps:
  - id: bucket
    as: alice
    request: {method: POST, path: /v1/buckets, json: {data: {}}}
    expect: 201
    capture: {bucket: $.data.id}
  - id: group
    as: alice
    request: {method: POST, path: "/v1/buckets/${bucket}/groups", json: {data: {members: []}}}
    expect: 201
    capture: {group: $.data.id}
  - id: add_everyone
    as: alice
    request:
      method: PATCH
      path: /v1/buckets/${bucket}/groups/${group}
      json: {data: {members: [system.Authenticated]}}
    expect: 200
  - id: permissions
    as: alice
    request: {path: /v1/permissions}
assertions:
  - {id: listing_answers, observe: steps.permissions.status, equals: 200}
  - id: group_is_listed
    observe: steps.permissions.json.data.exists(p, p.uri == '/buckets/' + captured.bucket + '/groups/' + captured.group)
    equals: true
