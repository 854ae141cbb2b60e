format: 1
title: A message that is retried after a token refresh is stored twice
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
  - id: retry
    retry_of: send
    expect: 200
  - id: timeline
    as: alice
    request:
      path: /_matrix/client/v3/rooms/${room}/messages
      query: {dir: b, limit: 100}
    expect: 200
faults:
  - {kind: lose_ack, at: send, confirm: "size(state.messages) == 1"}
assertions:
  - {id: one_durable_message, observe: "size(state.messages)", equals: 1}
  - id: timeline_holds_only_the_retried_event
    observe: steps.timeline.json.chunk.filter(e, e.type == 'm.room.message').map(e, e.event_id) == [steps.retry.json.event_id]
    equals: true
