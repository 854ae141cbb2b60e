format: 1
name: kinto
builds:
  buggy: {vars: {release: "19.4.0"}}
  fixed: {vars: {release: "19.5.0"}}
install:
  - ["${python}", -m, venv, "${build_dir}"]
  - ["${build_dir}/bin/pip", install, -q, "kinto==${vars.release}", -r, "${target_dir}/requirements.txt"]
install_inputs: [requirements.txt]
files:
  kinto.ini: |
    [server:main]
    use = egg:waitress#main
    host = 127.0.0.1
    port = ${port}

    [app:main]
    use = egg:kinto
    kinto.includes = kinto.plugins.accounts
    kinto.storage_backend = kinto.core.storage.memory
    kinto.cache_backend = kinto.core.cache.memory
    kinto.permission_backend = kinto.core.permission.memory
    kinto.userid_hmac_secret = ${fresh.hmac}
    kinto.experimental_permissions_endpoint = true
    kinto.account_create_principals = system.Everyone
    kinto.bucket_create_principals = system.Authenticated
    multiauth.policies = account
    multiauth.policy.account.use = kinto.plugins.accounts.AccountsPolicy
start: ["${build_dir}/bin/kinto", start, --ini, kinto.ini]
ready: {path: /v1/__heartbeat__, within: 2m}
base: rebuild  # Its state is in memory.
