name: CI

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  # The runner has Docker, so the scenarios run on kind.
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - {kubernetes: v1.30.13, helm: v3.19.0}
          - {kubernetes: v1.34.0, helm: v4.0.0}
    env:
      YANETES_KIND_IMAGE: kindest/node:${{ matrix.kubernetes }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal --component clippy,rustfmt && rustup default 1.95
      - run: sudo apt-get update && sudo apt-get install -y protobuf-compiler libprotobuf-dev
      # yapi's tests fill a disk and use other addresses, in namespaces of their own.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - uses: mamba-org/setup-micromamba@v2
      - uses: Swatinem/rust-cache@v2
      - uses: actions/setup-go@v5
        with: {go-version-file: e2e/go/go.mod, cache-dependency-path: e2e/go/go.sum}
      - uses: azure/setup-helm@v4
        with:
          version: ${{ matrix.helm }}
      - uses: helm/kind-action@v1
        with:
          install_only: true
          version: v0.30.0
          kubectl_version: ${{ matrix.kubernetes }}
      - run: .ci/run

  dockerfile:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: docker build --tag yanetes.local/yanetes:dev .
      - run: docker run --rm yanetes.local/yanetes:dev --version
      - run: docker build --file yapi/Dockerfile --tag yanetes.local/yapi:dev .
      - run: docker run --rm yanetes.local/yapi:dev --version
