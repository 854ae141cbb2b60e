format: 1
name: chat
builds:
  faulty: {vars: {flags: --no-dedup}}
  fixed: {vars: {flags: --dedup}}
files:
  chat.ini: |
    [chat]
    port = ${port}
start: ["${python}", "${target_dir}/chat.py", "${vars.flags}", chat.ini]
env: {PUSH_URL: "${dependencies.push}"}
ready: {path: /health}
base: copy
dependencies:
  push: {effect: write, mode: sandbox, respond: {status: 202, json: {}}}
probes:
  messages: {sqlite: chat.db, query: "select id, sender, key, body from message order by id", key: [id]}
