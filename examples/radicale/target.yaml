format: 1
name: radicale
builds:
  buggy: {vars: {release: "3.7.6"}}
  fixed: {vars: {release: "3.7.7"}}
install:
  - ["${python}", -m, venv, "${build_dir}"]
  - ["${build_dir}/bin/pip", install, -q, "radicale==${vars.release}", -r, "${target_dir}/requirements.txt"]
install_inputs: [requirements.txt]
files:
  radicale.conf: |
    [server]
    hosts = 127.0.0.1:${port}
    [auth]
    type = none
    delay = 0
    [rights]
    type = owner_only
    [storage]
    filesystem_folder = ${workspace}/collections
start: ["${build_dir}/bin/radicale", --config, radicale.conf]
ready: {path: /.web/, within: 2m}
base: copy
