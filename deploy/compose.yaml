# One daemon, and a camera under `--profile camera`. docs/deployment.md has the steps.
name: eigenfaced

x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  ulimits: { core: 0 }

services:
  daemon:
    <<: *confined
    build: { context: .., dockerfile: deploy/Dockerfile }
    image: eigenfaced
    command: [serve, --tls-self-signed, --tls-name, daemon]
    environment:
      # For the health check, and for `docker compose exec daemon eigenfaced …`.
      EIGENFACED_CA: /data/tls/cert.pem
    ports: ["127.0.0.1:50051:50051"]
    volumes: ["data:/data"]
    healthcheck:
      test: [CMD, eigenfaced, health]
      interval: 10s
      start_period: 5m
    stop_grace_period: 30s

  camera:
    <<: *confined
    profiles: [camera]
    build: { context: .., dockerfile: deploy/Dockerfile, target: camera }
    image: eigenfaced-camera
    command: [stream]
    environment:
      EIGENFACED_ADDR: daemon:50051
      EIGENFACED_CA: /cert.pem
      EIGENFACED_CAMERA: ${CAMERA_NAME:-camera}
      EIGENFACED_SOURCE: ${CAMERA_SOURCE:-}
      EIGENFACED_TOKEN: ${CAMERA_TOKEN:-}
    volumes:
      # The certificate alone: the rest of the volume holds the master key and the admin token.
      - type: volume
        source: data
        target: /cert.pem
        read_only: true
        volume: { subpath: tls/cert.pem }
    depends_on:
      daemon: { condition: service_healthy }

volumes:
  data:
