format: 1
name: synapse
builds:
  buggy: {vars: {release: "1.89.0"}}
  fixed: {vars: {release: "1.90.0"}}
install:
  - ["${python}", -m, venv, "${build_dir}"]
  - ["${build_dir}/bin/pip", install, -q, "matrix-synapse==${vars.release}", -r, "${target_dir}/requirements.txt"]
install_inputs: [requirements.txt]
files:
  homeserver.yaml: |
    server_name: qa.test
    report_stats: false
    listeners:
      - {port: ${port}, bind_addresses: [127.0.0.1], type: http, tls: false, resources: [{names: [client]}]}
    database: {name: sqlite3, args: {database: "${workspace}/hs.db"}}
    pid_file: ${workspace}/hs.pid
    media_store_path: ${workspace}/media
    signing_key_path: ${workspace}/signing.key
    macaroon_secret_key: "${fresh.macaroon}"
    # It talks to no other server.
    trusted_key_servers: []
    federation_domain_whitelist: []
    send_federation: false
    # Anyone may register, quickly and often.
    enable_registration: true
    enable_registration_without_verification: true
    bcrypt_rounds: 4
    rc_message: {per_second: 1000, burst_count: 1000}
    rc_registration: {per_second: 1000, burst_count: 1000}
prepare:
  - ["${build_dir}/bin/python", -m, synapse.app.homeserver, -c, homeserver.yaml, --generate-keys]
start: ["${build_dir}/bin/python", -m, synapse.app.homeserver, -c, homeserver.yaml]
ready: {path: /_matrix/client/versions, within: 3m}
base: copy
base_ttl: 3m  # An access token that can be refreshed lasts five minutes.
probes:
  messages:
    sqlite: hs.db
    query: select event_id, sender from events where type = 'm.room.message' order by stream_ordering
    key: [event_id]
