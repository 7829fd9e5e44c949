# The same image as `cargo xtask image --release` writes for yapi. Build it from the repository's root:
#   docker build --file yapi/Dockerfile --tag yanetes.local/yapi:dev .
FROM rust:1.95-bookworm AS build
RUN apt-get update && apt-get install -y --no-install-recommends protobuf-compiler libprotobuf-dev
WORKDIR /source
COPY . .
RUN cargo build --locked --release --package yapi && cp target/*/release/yapi /yapi

FROM scratch
COPY --from=build /yapi /
# For a YDB whose certificate a public authority signed.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
USER 65532:65532
ENTRYPOINT ["/yapi"]
