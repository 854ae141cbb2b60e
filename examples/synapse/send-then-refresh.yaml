# Passes on both releases. `faultcap explore` finds that a retry after the refresh stores the message twice on 1.89.0.
format: 1
title: A message is sent, and the token is refreshed later
principals:
  alice: {headers: {Authorization: "Bearer ${access_token}"}}
setup:
  - id: register
    request:
      method: POST
      path: /_matrix/client/v3/register
      json: {username: alice, password: "${fresh.alice}", refresh_token: true, auth: {type: m.login.dummy}}
    capture: {access_token: $.access_token, refresh_token: $.refresh_token}
  - id: create_room
    as: alice
    request: {method: POST, path: /_matrix/client/v3/createRoom, json: {}}
    capture: {room: $.room_id}
steps:
  - id: send
    as: alice
    request:
      method: PUT
      path: /_matrix/client/v3/rooms/${room}/send/m.room.message/k-1
      json: {msgtype: m.text, body: Only once}
    expect: 200
  - id: refresh
    request: {method: POST, path: /_matrix/client/v3/refresh, json: {refresh_token: "${refresh_token}"}}
    expect: 200
    capture: {access_token: $.access_token}
  - id: timeline
    as: alice
    request:
      path: /_matrix/client/v3/rooms/${room}/messages
      query: {dir: b, limit: 100}
    expect: 200
assertions:
  - id: one_message
    observe: size(steps.timeline.json.chunk.filter(e, e.type == 'm.room.message'))
    equals: 1
