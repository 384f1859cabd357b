name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

defaults:
  run:
    shell: bash

env:
  CARGO_INCREMENTAL: "0"

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: ./.github/actions/rust
        with:
          cache: ${{ github.ref_type != 'tag' }}
      - name: Let the fault campaign make its own namespaces
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run

  macos:
    runs-on: macos-15
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: ./.github/actions/rust
        with:
          cache: ${{ github.ref_type != 'tag' }}
      - run: cargo clippy --locked --all-targets -- --deny warnings
      - run: scripts/test --yes

  windows:
    runs-on: windows-2025
    timeout-minutes: 60
    env:
      AWS_LC_SYS_PREBUILT_NASM: "1"
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: ./.github/actions/rust
        with:
          cache: ${{ github.ref_type != 'tag' }}
      - run: cargo clippy --locked --all-targets -- --deny warnings
      - run: cargo test --locked --package ws-workspace-sys
      - name: Run the main story
        run: cargo test --locked --test windows
      - name: Compile the other unit tests, many of which name /bin/sh or Unix paths
        run: cargo test --locked --lib --no-run

  desktop:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: ./.github/actions/rust
        with:
          cache: ${{ github.ref_type != 'tag' }}
      - run: |
          sudo apt-get update
          sudo apt-get install --yes libwebkit2gtk-4.1-dev libayatana-appindicator3-dev \
            at-spi2-core bubblewrap dbus libglib2.0-bin openbox python3-gi xauth xdotool xvfb
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: cargo build --locked
      - working-directory: ui/desktop
        run: |
          cargo fmt --all --check
          cargo clippy --locked --all-targets -- --deny warnings
          cargo test --locked
          cargo build --locked
          tests/run ../../target/debug/ws target/debug/ws-desktop

  workflows:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: go run github.com/rhysd/actionlint/cmd/actionlint@v1.7.12
