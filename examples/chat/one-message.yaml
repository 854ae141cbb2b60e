# Passes on both builds. `faultcap explore` derives the lost acknowledgement and the retry from it.
format: 1
title: A message is stored once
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
steps:
  - id: send
    as: alice
    request:
      method: POST
      path: /conversations/${conversation}/messages
      headers: {Idempotency-Key: k}
      json: {body: At noon}
    expect: 201
  - id: history
    as: bob
    request: {path: "/conversations/${conversation}/messages"}
    expect: 200
assertions:
  - {id: one_durable_message, observe: "size(state.messages)", equals: 1}
  - {id: at_most_one_push, kind: safety, observe: "size(effects.push)", at_most: 1}
