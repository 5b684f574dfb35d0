# PostgreSQL, Redis and the dashboard. docs/lab/compose.md lists the variables.
# The default passwords are public: set your own before you share the port.
name: jobsafety

services:
  postgres:
    image: postgres:18
    environment:
      POSTGRES_USER: jobsafety
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-local-postgres}
      POSTGRES_DB: jobsafety
    volumes:
      # From 18 on the image keeps its data in a versioned directory below
      # this path, and no longer in /var/lib/postgresql/data.
      - postgres:/var/lib/postgresql
    healthcheck:
      # Over TCP, because the image's first-run server answers on the socket
      # and then restarts.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, jobsafety, --dbname, jobsafety]
      interval: 2s
      timeout: 3s
      retries: 30

  redis:
    image: redis:8
    command: [redis-server, --appendonly, "yes", --requirepass, "${REDIS_PASSWORD:-local-redis}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:-local-redis}
    volumes:
      - redis:/data
    healthcheck:
      # redis-cli exits with 0 on an error reply too.
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 2s
      timeout: 3s
      retries: 30

  dashboard:
    build:
      context: .
      dockerfile_inline: |
        FROM golang:1.26-alpine AS build
        WORKDIR /src
        COPY go.mod go.sum ./
        RUN go mod download
        COPY . .
        RUN CGO_ENABLED=0 go build -trimpath -o /out/jobsafety ./cmd/jobsafety

        FROM alpine:3
        COPY --from=build /out/jobsafety /usr/local/bin/jobsafety
        USER 65534:65534
    command: [jobsafety, serve, --listen, "0.0.0.0:8080"]
    init: true
    environment:
      JOBSAFETY_DATABASE_URL: postgres://jobsafety:${POSTGRES_PASSWORD:-local-postgres}@postgres:5432/jobsafety?sslmode=disable
      JOBSAFETY_REDIS_URL: redis://:${REDIS_PASSWORD:-local-redis}@redis:6379/0
      JOBSAFETY_OPERATOR: ${JOBSAFETY_OPERATOR:-operator:local-operator}
      JOBSAFETY_VIEWER: ${JOBSAFETY_VIEWER:-viewer:local-viewer}
      # The gate to UNSAFE is closed until both of these are changed.
      JOBSAFETY_PROFILE: ${JOBSAFETY_PROFILE:-lab}
      JOBSAFETY_UNSAFE_ENABLED: ${JOBSAFETY_UNSAFE_ENABLED:-false}
      JOBSAFETY_WORKSHOP: ${JOBSAFETY_WORKSHOP:-false}
    ports:
      - 127.0.0.1:${DASHBOARD_PORT:-8080}:8080
    depends_on:
      postgres: { condition: service_healthy }
      redis: { condition: service_healthy }
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/healthz"]
      interval: 5s
      timeout: 4s
      retries: 12

volumes:
  postgres:
  redis:
