# PostgreSQL, one web process and two workers. See docs/deployment.md.
name: memeaudit

x-memeaudit: &memeaudit
  build: .
  init: true
  restart: unless-stopped
  volumes: [data:/data]
  depends_on:
    database: {condition: service_healthy}
  environment:
    MEMEAUDIT_DATABASE_URL: postgresql://memeaudit@database/memeaudit
    PGPASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD, for example in a file named .env}
    # These are passed on if you set them.
    MEMEAUDIT_ALLOWED_HOSTS:
    MEMEAUDIT_METRICS_TOKEN:
    MEMEAUDIT_SECRET_KEY:
    MEMEAUDIT_DEVICE:
    FORWARDED_ALLOW_IPS:
    MEMEAUDIT_PICTURES_URL:
    AWS_ENDPOINT_URL:
    AWS_DEFAULT_REGION:
    AWS_ACCESS_KEY_ID:
    AWS_SECRET_ACCESS_KEY:
    OMP_NUM_THREADS:

services:
  web:
    <<: *memeaudit
    command: [serve, --host, 0.0.0.0, --port, "8501", --no-worker]
    # It speaks plain HTTP, so only a proxy on this machine should reach it.
    ports: ["127.0.0.1:8501:8501"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8501/readyz', timeout=15)"]
      start_period: 60s

  worker:
    <<: *memeaudit
    command: [worker]
    deploy: {replicas: 2}

  database:
    image: postgres:15
    restart: unless-stopped
    shm_size: 256mb
    volumes: [database:/var/lib/postgresql/data]
    environment:
      POSTGRES_USER: memeaudit
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
      POSTGRES_INITDB_ARGS: --locale=C.UTF-8 --data-checksums
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, memeaudit]
      interval: 5s

volumes:
  data:
  database:
