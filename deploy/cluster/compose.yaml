# Two replicas on PostgreSQL, behind a proxy that ends TLS. docs/deployment.md has the steps.
name: eigenfaced-cluster

x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  ulimits: { core: 0 }

x-replica: &replica
  <<: *confined
  build: { context: ../.., dockerfile: deploy/Dockerfile }
  command: [serve, --behind-proxy, --drain-delay, 3s]
  environment:
    # In plaintext, since the database's network is closed to all but the replicas.
    EIGENFACED_STORE: postgres://eigenfaced@database/eigenfaced?sslmode=disable
    EIGENFACED_KEY_FILE: /run/secrets/master.key
    PGPASSWORD: ${DATABASE_PASSWORD:?set it in .env}
  secrets: [master.key]
  tmpfs: ["/data:uid=65532,gid=65532,mode=700"]
  networks: [front, back]
  healthcheck:
    test: [CMD, eigenfaced, health]
    interval: 10s
    start_period: 5m
  stop_grace_period: 30s
  depends_on:
    database: { condition: service_healthy }

services:
  replica-1: *replica
  replica-2: *replica

  proxy:
    <<: *confined
    image: haproxy:3.2-alpine
    volumes: ["./haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro"]
    secrets: [proxy.pem]
    ports: ["127.0.0.1:50051:50051"]
    networks: [front]

  database:
    image: postgres:17-alpine
    restart: unless-stopped
    environment:
      POSTGRES_USER: eigenfaced
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?set it in .env}
    volumes: ["database:/var/lib/postgresql/data"]
    networks: [back]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, eigenfaced]
      interval: 5s

networks:
  front:
  back: { internal: true }

volumes:
  database:

secrets:
  master.key: { file: secrets/master.key }
  proxy.pem: { file: secrets/proxy.pem }
