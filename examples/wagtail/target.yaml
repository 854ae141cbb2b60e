format: 1
name: wagtail
source: site
builds:
  "5.2": {vars: {requirements: "5.2"}}
  5.2.2: {vars: {requirements: 5.2.2}}
  treebeard-4.8: {vars: {requirements: 7.4-treebeard-4.8}}
  treebeard-5.3: {vars: {requirements: 7.4-treebeard-5.3}}
install:
  - ["${python}", -m, venv, "${build_dir}"]
  - ["${build_dir}/bin/pip", install, -q, -r, "${target_dir}/requirements-${vars.requirements}.txt"]
databases:
  main: {engine: postgres, migrate: [["${build_dir}/bin/python", -m, django, migrate]]}
env:
  DJANGO_SETTINGS_MODULE: settings
  SECRET_KEY: ${fresh.secret_key}
  PGHOST: ${databases.main.host}
  PGPORT: ${databases.main.port}
  PGUSER: ${databases.main.user}
  PGDATABASE: ${databases.main.name}
start: ["${build_dir}/bin/gunicorn", "django.core.wsgi:get_wsgi_application()", --threads, 4, --bind, "127.0.0.1:${port}"]
ready: {path: /admin/login/, within: 2m}
base: copy
seeds:
  sign_in: {command: ["${build_dir}/bin/python", people.py, sign_in, "${args.user}"]}
  first_page: {command: ["${build_dir}/bin/python", people.py, first]}
