name: YDB

on:
  pull_request:
    paths: [yapi/**, Cargo.lock, .github/workflows/ydb.yaml]
  push:
    branches: [main]
    paths: [yapi/**, Cargo.lock, .github/workflows/ydb.yaml]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  # The engines' contract suite, on a real server.
  contract:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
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
      - run: cargo test --locked --package yapi --test engines --no-run
      - name: Wait for YDB
        timeout-minutes: 5
        run: until [ "$(docker inspect --format '{{.State.Health.Status}}' ydb)" = healthy ]; do sleep 2; done
      - run: cargo test --locked --package yapi --test engines -- --ignored --test-threads 2 ydb::on_a_real_server
      - if: failure()
        run: docker logs --tail 200 ydb
