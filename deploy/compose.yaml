# The scaled profile on one host. docs/operations.md says how to start it.
name: faultcap

x-faultcap: &faultcap
  build: {context: .., dockerfile: deploy/Dockerfile}
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on:
    database: {condition: service_healthy}
    keys: {condition: service_healthy}
    broker: {condition: service_started}
    bucket: {condition: service_completed_successfully}
  environment:
    FAULTCAP_URL: ${FAULTCAP_URL:-http://127.0.0.1:8000}
    FAULTCAP_ROOT_KEY: ${FAULTCAP_ROOT_KEY:?put one in deploy/.env}
    FAULTCAP_DATABASE_URL: postgresql://faultcap:${DATABASE_PASSWORD:?put one in deploy/.env}@database/faultcap
    FAULTCAP_KEYS_DATABASE_URL: postgresql://faultcap:${KEYS_PASSWORD:?put one in deploy/.env}@keys/faultcap
    FAULTCAP_BROKER_URL: redis://broker:6379/0
    FAULTCAP_BLOB_URL: s3://faultcap/store?endpoint_url=http://blobs:8333&region_name=us-east-1
    AWS_ACCESS_KEY_ID: faultcap
    AWS_SECRET_ACCESS_KEY: ${BLOBS_PASSWORD:?put one in deploy/.env}

x-postgresql: &postgresql
  image: postgres:15
  restart: unless-stopped
  healthcheck: {test: [CMD, pg_isready, -h, 127.0.0.1, -U, faultcap], interval: 2s, retries: 30}

services:
  web:
    <<: *faultcap
    command: [serve, --host, 0.0.0.0, --no-worker]
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8000/readyz')"]
      start_period: 30s

  worker:
    <<: *faultcap
    command: [worker]
    deploy: {replicas: 2}

  database:
    <<: *postgresql
    environment: {POSTGRES_USER: faultcap, POSTGRES_PASSWORD: "${DATABASE_PASSWORD}"}
    volumes: ["database:/var/lib/postgresql/data"]

  # A server of its own, so that no backup or write-ahead log of the main database holds a key.
  keys:
    <<: *postgresql
    environment: {POSTGRES_USER: faultcap, POSTGRES_PASSWORD: "${KEYS_PASSWORD}"}
    volumes: ["keys:/var/lib/postgresql/data"]

  # Its messages only wake workers, so it keeps nothing.
  broker:
    image: redis:7
    command: [redis-server, --save, ""]
    restart: unless-stopped

  blobs:
    image: chrislusf/seaweedfs:4.18
    command: [server, -dir=/data, -s3, -master.telemetry=false]
    environment: {AWS_ACCESS_KEY_ID: faultcap, AWS_SECRET_ACCESS_KEY: "${BLOBS_PASSWORD}"}
    volumes: ["blobs:/data"]
    restart: unless-stopped
    healthcheck: {test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"], interval: 2s, retries: 30}

  bucket:
    image: chrislusf/seaweedfs:4.18
    entrypoint: [sh, -c, "echo 's3.bucket.create -name faultcap' | weed shell -master=blobs:9333"]
    depends_on:
      blobs: {condition: service_healthy}

volumes: {database: {}, keys: {}, blobs: {}}
