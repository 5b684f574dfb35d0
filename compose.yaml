# PostgreSQL, Redis and the dashboard. docs/lab/compose.md lists the variables.
# The two servers have no network, and so need no password: only the dashboard shares their sockets.
name: jobsafety

services:
  postgres:
    image: postgres:18
    network_mode: none
    environment:
      POSTGRES_USER: jobsafety
      POSTGRES_DB: jobsafety
      POSTGRES_HOST_AUTH_METHOD: trust
    volumes:
      # From 18 on the image keeps its data in a versioned directory below
      # this path, and no longer in /var/lib/postgresql/data.
      - postgres:/var/lib/postgresql
      - postgres-socket:/var/run/postgresql
    healthcheck:
      # Over TCP, because the image's first-run server answers on the socket
      # and then restarts.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, jobsafety, --dbname, jobsafety]
      interval: 2s
      timeout: 3s
      retries: 30

  redis:
    image: redis:8
    network_mode: none
    command: [redis-server, --appendonly, "yes", --unixsocket, /run/redis/redis.sock, --unixsocketperm, "666"]
    volumes:
      - redis:/data
      - redis-socket:/run/redis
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
    command: [jobsafety, serve, --listen, "0.0.0.0:8080", --random-password]
    init: true
    environment:
      JOBSAFETY_DATABASE_URL: postgres://jobsafety@/jobsafety?host=/run/postgresql
      JOBSAFETY_REDIS_URL: unix:///run/redis/redis.sock
      # With neither of these, the dashboard makes up an operator's password and prints it.
      JOBSAFETY_OPERATOR: ${JOBSAFETY_OPERATOR:-}
      JOBSAFETY_VIEWER: ${JOBSAFETY_VIEWER:-}
      JOBSAFETY_ALLOWED_HOSTS: ${JOBSAFETY_ALLOWED_HOSTS:-localhost}
      # The gate to UNSAFE is closed until both of these are changed.
      JOBSAFETY_PROFILE: ${JOBSAFETY_PROFILE:-lab}
      JOBSAFETY_UNSAFE_ENABLED: ${JOBSAFETY_UNSAFE_ENABLED:-false}
      JOBSAFETY_WORKSHOP: ${JOBSAFETY_WORKSHOP:-false}
    volumes:
      - postgres-socket:/run/postgresql
      - redis-socket:/run/redis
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
  postgres-socket: &socket
    driver_opts: { type: tmpfs, device: tmpfs, o: mode=1777 }
  redis-socket: *socket
