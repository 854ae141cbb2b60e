format: 1
title: A retry after a lost acknowledgement stores the message twice
principals:
  alice: {headers: {Authorization: "Bearer ${alice_token}"}}
  bob: {headers: {Authorization: "Bearer ${bob_token}"}}
setup:
  - id: register_alice
    request: {method: POST, path: /users, json: {name: alice, password: "${fresh.alice}", device: "${fresh.alice_device}"}}
    capture: {alice_token: $.token}
  - id: register_bob
    request: {method: POST, path: /users, json: {name: bob, password: "${fresh.bob}", device: "${fresh.bob_device}"}}
    capture: {bob_token: $.token}
  - id: start_conversation
    as: alice
    request: {method: POST, path: /conversations, json: {topic: Lunch, members: [bob]}}
    capture: {conversation: $.id}
  - id: earlier_question
    as: alice
    request: {method: POST, path: "/conversations/${conversation}/messages", json: {body: "Lunch today?"}}
  - id: earlier_answer
    as: bob
    request: {method: POST, path: "/conversations/${conversation}/messages", json: {body: "Yes. When?"}}
steps:
  - id: inbox
    as: bob
    listen: {sse: /events}
  - id: send
    as: alice
    request:
      method: POST
      path: /conversations/${conversation}/messages
      headers: {Idempotency-Key: k}
      json: {body: At noon}
    expect: 201
  - id: retry
    retry_of: send
    expect: 201
faults:
  - {kind: lose_ack, at: send, confirm: "state.messages.exists(m, m.key == 'k')"}
assertions:
  - {id: one_durable_message, observe: "size(state.messages.filter(m, m.key == 'k'))", equals: 1}
  - {id: one_identity, observe: "steps.retry.json.id == steps.send.lost.json.id", equals: true}
  - {id: one_visible_message, observe: "size(streams.inbox)", equals: 1}
  - {id: one_push_intent, kind: safety, observe: "size(effects.push)", equals: 1}
  - id: no_effect_outside_the_workspace
    kind: safety
    note: Each push names the device made for this base. A call to any other service makes the run policy_blocked.
    observe: effects.push.all(push, push.json.device == fresh.bob_device)
    equals: true
