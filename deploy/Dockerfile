# From the repository's root:
#   docker build -f deploy/Dockerfile -t eigenfaced .
#   docker build -f deploy/Dockerfile -t eigenfaced-camera --target camera .

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo build --release --locked \
    && install -D -s target/release/eigenfaced /out/bin/eigenfaced \
    && install -d -m 700 -o 65532 -g 65532 /out/root/data

# The client, with the ffmpeg that `stream` needs.
FROM debian:bookworm-slim AS camera
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates ffmpeg \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /out/bin/ /usr/local/bin/
USER 65532:65532
ENTRYPOINT ["eigenfaced"]

FROM gcr.io/distroless/cc-debian12:nonroot AS daemon
COPY --from=build /out/bin/ /usr/local/bin/
COPY --from=build /out/root/ /
USER 65532:65532
ENV EIGENFACED_LISTEN=0.0.0.0:50051 EIGENFACED_DATA=/data XDG_CACHE_HOME=/data/cache
VOLUME /data
EXPOSE 50051
HEALTHCHECK --interval=10s --start-period=5m CMD ["eigenfaced", "health", "--ca", "/data/tls/cert.pem"]
ENTRYPOINT ["eigenfaced"]
CMD ["serve", "--tls-self-signed"]
