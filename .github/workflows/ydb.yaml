name: YDB

on:
  pull_request:
    paths: [yapi/**, e2e/go/**, Cargo.lock, .github/workflows/ydb.yaml]
  push:
    branches: [main]
    paths: [yapi/**, e2e/go/**, Cargo.lock, .github/workflows/ydb.yaml]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  # The engines' contract suite, and then Kubernetes' storage tests and Porcupine, on a real server.
  ydb:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    env:
      YDB_CONNECTION_STRING: grpc://localhost:2136/local
    steps:
      - uses: actions/checkout@v4
      # YDB gives clients its host name, so that must be one that they can reach.
      - name: Start YDB
        run: >-
          docker run --detach --name ydb --hostname localhost --publish 127.0.0.1:2136:2136
          --env GRPC_PORT=2136 --env YDB_USE_IN_MEMORY_PDISKS=true ydbplatform/local-ydb:25.3
      - run: sudo apt-get update && sudo apt-get install -y --no-install-recommends protobuf-compiler libprotobuf-dev
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - uses: Swatinem/rust-cache@v2
      - uses: actions/setup-go@v5
        with: {go-version-file: e2e/go/go.mod, cache-dependency-path: e2e/go/go.sum}
      - run: cargo test --locked --workspace --test engines --no-run
      - name: Wait for YDB
        timeout-minutes: 5
        run: until [ "$(docker inspect --format '{{.State.Health.Status}}' ydb)" = healthy ]; do sleep 2; done
      - run: cargo test --locked --workspace --test engines -- --ignored --test-threads 2 ydb::on_a_real_server
      # The container's one certificate is its own CA, which rustls refuses, so there is no TLS here.
      - run: cargo xtask conformance --ydb "$YDB_CONNECTION_STRING" -- --ydb-plaintext --ydb-timeout-seconds 60
      - if: failure()
        run: docker logs --tail 200 ydb; grep -B 20 -e '--- FAIL' target/conformance/yapi.log
