# A tag such as v1.2.3 publishes a release. Run by hand on a branch, this builds and tries everything, and publishes nothing.
name: Release

on:
  push:
    tags: ["v[0-9]*"]
  workflow_dispatch:

permissions:
  contents: read

concurrency: release-${{ github.ref }}

defaults:
  run:
    shell: bash

jobs:
  version:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Check the tag against Cargo.toml
        if: github.ref_type == 'tag'
        run: |
          version=$(sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
          if [ "$GITHUB_REF_NAME" != "v$version" ]; then
            echo "::error::The tag is $GITHUB_REF_NAME, and Cargo.toml has $version."
            exit 1
          fi

  tests:
    needs: version
    uses: ./.github/workflows/ci.yml

  build:
    needs: version
    strategy:
      fail-fast: false
      matrix:
        include:
          - { target: x86_64-unknown-linux-gnu, runner: ubuntu-24.04 }
          - { target: aarch64-unknown-linux-gnu, runner: ubuntu-24.04-arm }
          - { target: x86_64-apple-darwin, runner: macos-15-intel }
          - { target: aarch64-apple-darwin, runner: macos-15 }
          - { target: x86_64-pc-windows-msvc, runner: windows-2025 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    env:
      AWS_LC_SYS_PREBUILT_NASM: "1"
      PLATFORM: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: ./.github/actions/rust
      - run: packaging/build "$PLATFORM"
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: files-${{ matrix.target }}
          path: target/dist
          if-no-files-found: error
      - run: packaging/finish target/dist
      # The package goes first, since the archive's sandbox needs its bubblewrap. AppArmor's restriction is on here.
      - name: Run a task from the package, and from the archive
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          tests/tools/installations.py deb
          sudo apt-get install --yes ./target/dist/ws_*.deb
          tests/tools/installations.py archive
      - name: Run a task from the archive, and install the package
        if: runner.os == 'macOS'
        run: |
          tests/tools/installations.py archive
          sudo installer -pkg target/dist/ws-*.pkg -target /
          /usr/local/bin/ws --version
      - name: Install, and update under a running server
        if: runner.os == 'Windows'
        shell: powershell
        run: |
          ./target/dist/install.ps1
          ws server restart
          if ($LASTEXITCODE) { exit 1 }
          ./target/dist/install.ps1
          ws server restart
          if ($LASTEXITCODE) { exit 1 }
          ws server stop

  # The package installs on the Ubuntu that built it and on anything newer, so this takes the oldest runner.
  desktop:
    needs: version
    strategy:
      matrix:
        runner: [ubuntu-22.04, ubuntu-22.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: ./.github/actions/rust
      - working-directory: ui/desktop
        run: |
          sudo apt-get update
          sudo apt-get install --yes dpkg-dev libwebkit2gtk-4.1-dev libayatana-appindicator3-dev
          cargo build --release --locked
          linux/build-deb target/release/ws-desktop ../../target/dist
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: files-desktop-${{ matrix.runner }}
          path: target/dist
          if-no-files-found: error

  sdk:
    needs: version
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: scripts/test --yes --install-only
      - run: scripts/sdk-packages target/dist
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: files-sdk
          path: target/dist
          if-no-files-found: error

  image:
    needs: version
    strategy:
      matrix:
        include:
          - { processor: amd64, runner: ubuntu-24.04 }
          - { processor: arm64, runner: ubuntu-24.04-arm }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    env:
      PROCESSOR: ${{ matrix.processor }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      # It is a file of the release like the others, so SHA256SUMS covers it.
      - name: Build the agents' image
        run: |
          docker build --file containers/agents/Containerfile --tag localhost/ws-agents containers/agents
          docker run --rm --network none localhost/ws-agents sh -ec \
            'for agent in claude-agent-acp codex-acp opencode gemini; do command -v $agent; done'
          docker save localhost/ws-agents | gzip >"ws-agents-$PROCESSOR.tar.gz"
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: files-image-${{ matrix.processor }}
          path: ws-agents-*.tar.gz
          if-no-files-found: error

  publish:
    if: github.ref_type == 'tag'
    needs: [tests, build, desktop, sdk, image]
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: write # To make the release
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: files-*
          merge-multiple: true
          path: target/dist
      - run: packaging/finish target/dist "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME"
      # A version with a hyphen, such as v1.2.3-rc.1, never becomes the latest.
      - name: Publish the files
        env:
          GH_TOKEN: ${{ github.token }}
          IS_TRIAL: ${{ contains(github.ref_name, '-') }}
        run: |
          pages=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/blob/$GITHUB_REF_NAME
          gh release create "$GITHUB_REF_NAME" target/dist/* --verify-tag --prerelease="$IS_TRIAL" \
            --title "ws ${GITHUB_REF_NAME#v}" \
            --notes "[How to install]($pages/docs/install.md), and [what changed]($pages/CHANGELOG.md)."
