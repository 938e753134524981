# The hosted shape. Put the three secrets in .env first; see docs/hosting.md.
name: greenroom

x-greenroom: &greenroom
  build: .
  restart: unless-stopped
  init: true
  volumes:
    - uploads:/data
  environment:
    DATABASE_URL: postgres://greenroom:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/greenroom
    REDIS_URL: redis://redis:6379/0
    GREENROOM_SECRET_KEY: ${GREENROOM_SECRET_KEY:?set it in .env}
    GREENROOM_ENCRYPTION_KEYS: ${GREENROOM_ENCRYPTION_KEYS:?set it in .env}
    GREENROOM_PORT: ${GREENROOM_PORT:-8000}
  # Any other setting of docs/settings.md goes in the same file.
  env_file:
    - path: .env
      required: false
  depends_on:
    migrate:
      condition: service_completed_successfully
    redis:
      condition: service_started

services:
  migrate:
    <<: *greenroom
    command: python manage.py migrate --noinput
    restart: "no"
    healthcheck:
      disable: true
    depends_on:
      postgres:
        condition: service_healthy

  web:
    <<: *greenroom
    command: python manage.py serve --host 0.0.0.0 --port ${GREENROOM_PORT:-8000} --no-worker
    # Keep this ten seconds above GREENROOM_SHUTDOWN_SECONDS.
    stop_grace_period: 30s
    # For a proxy on this machine that ends TLS.
    ports:
      - 127.0.0.1:${GREENROOM_PORT:-8000}:${GREENROOM_PORT:-8000}

  worker:
    <<: *greenroom
    command: celery --quiet -A workers worker
    stop_grace_period: 20s
    healthcheck:
      disable: true
    deploy:
      replicas: 2

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: greenroom
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: pg_isready -h 127.0.0.1 -U greenroom
      interval: 2s
      retries: 30

  # It carries only wake-ups and request counts, so it keeps nothing.
  redis:
    image: redis:7
    restart: unless-stopped
    command: redis-server --save ""

volumes:
  database:
  uploads:
