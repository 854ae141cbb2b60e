# What differs between any two runs of the chat server.
format: 1
ignore:
  - {scope: responses, path: "$..sent_at", reason: wall clock}
  - {scope: streams, path: "$..sent_at", reason: wall clock}
identities:
  - {scope: responses, path: $.json.token}
  - {scope: responses, path: "$[?@.topic].id"}  # Of a conversation.
