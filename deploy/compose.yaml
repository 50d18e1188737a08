# Three nodes behind a load balancer, on one host. Put the three secrets in deploy/.env, then:
#   docker compose --file deploy/compose.yaml up --build
name: fleetward

services:
  balancer:
    image: haproxy:lts-alpine
    ports:
      - ${LISTEN_ADDRESS:-127.0.0.1}:8080:8080
      - ${LISTEN_ADDRESS:-127.0.0.1}:8883:8883
    volumes:
      - ./haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro
    depends_on: [node]
    restart: unless-stopped

  node:
    build:
      context: ..
      dockerfile: deploy/Containerfile
    deploy:
      replicas: 3
    environment:
      FLEETWARD_DATABASE: postgresql://fleetward@postgres/fleetward
      PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD to a long random text}
      FLEETWARD_BUS: nats://nats:4222
      FLEETWARD_OBJECTS: ${FLEETWARD_OBJECTS:-file:///objects}
      FLEETWARD_SECRET_KEY: ${FLEETWARD_SECRET_KEY:?set FLEETWARD_SECRET_KEY to a long random text, and keep a copy}
      FLEETWARD_ADMIN_KEY: ${FLEETWARD_ADMIN_KEY:?set FLEETWARD_ADMIN_KEY to ID:SECRET}
      FLEETWARD_PUBLIC_URL: https://${PUBLIC_HOST:-localhost}:8080
    volumes:
      - objects:/objects
    depends_on:
      postgres:
        condition: service_healthy
      nats:
        condition: service_started
    stop_grace_period: 60s
    restart: unless-stopped

  postgres:
    image: postgres:17
    command: [postgres, -c, max_connections=300, -c, max_wal_size=4GB]
    environment:
      POSTGRES_USER: fleetward
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, fleetward]
      interval: 2s
      retries: 30
    volumes:
      - postgres:/var/lib/postgresql/data
    restart: unless-stopped

  nats:
    image: nats:2-alpine
    restart: unless-stopped

volumes:
  objects:
  postgres:
