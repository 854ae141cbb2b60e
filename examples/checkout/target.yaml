format: 1
name: checkout
source: app
builds:
  faulty: {vars: {key_per: attempt}}
  fixed: {vars: {key_per: order}}
install:
  - ["${python}", -m, venv, "${build_dir}"]
  - ["${build_dir}/bin/pip", install, -q, -r, requirements.txt]
install_inputs: [requirements.txt]
env:
  DJANGO_SETTINGS_MODULE: shop.settings
  SECRET_KEY: ${fresh.secret_key}
  PGHOST: ${databases.main.host}
  PGPORT: ${databases.main.port}
  PGUSER: ${databases.main.user}
  PGDATABASE: ${databases.main.name}
  REDIS_URL: redis://127.0.0.1:${services.queue.port}
  STRIPE_KEY: sk_test_${fresh.stripe_key}
  STRIPE_CA_FILE: ${ca_file}
  IDEMPOTENCY_KEY_PER: ${vars.key_per}
databases:
  main:
    engine: postgres
    migrate:
      - ["${build_dir}/bin/python", manage.py, migrate]
      - ["${build_dir}/bin/python", manage.py, migrate, --run-syncdb]
services:
  queue:
    start: [redis-server, --bind, 127.0.0.1, --port, "${services.queue.port}", --save, ""]
  worker:  # It needs no `ready`: a charge waits in the queue, and the run waits for `idle`.
    late: true
    start: ["${build_dir}/bin/celery", -A, shop.tasks, worker, --pool, solo, --without-mingle, --loglevel, info]
prepare:
  - ["${build_dir}/bin/python", manage.py, loaddata, products]
start: ["${build_dir}/bin/gunicorn", shop.wsgi, --bind, "127.0.0.1:${port}", --threads, 4]
ready: {path: /login, within: 2m}
base: copy
dependencies:
  payments:
    effect: write
    mode: sandbox
    hosts: [api.stripe.com]
    idempotency_header: Idempotency-Key
    routes:
      - method: POST
        path: /v1/payment_intents
        respond: {json: {id: "pi_${occurrence}", object: payment_intent, status: succeeded}}
probes:
  orders:
    database: main
    query: select id, total, status, payment from shop_order order by id
    key: [id]
# An order is pending while its charge is queued, running or waiting to be retried.
idle: "!state.orders.exists(order, order.status == 'pending')"
seeds:
  buyer: {command: ["${build_dir}/bin/python", manage.py, make_buyer]}
