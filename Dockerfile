# The same image as `cargo xtask image --release`: static programs, no shell, not root.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --locked --release --package superapp --package ya --package yanetes-meter \
    && mkdir /programs \
    && cp target/*/release/superapp target/*/release/ya target/*/release/keeper target/*/release/meter /programs/

FROM scratch
COPY --from=build /programs/ /
USER 65532:65532
ENTRYPOINT ["/superapp"]
