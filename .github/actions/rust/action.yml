name: Rust
description: Installs the Rust that Cargo.toml asks for

inputs:
  cache:
    description: Whether to keep compiled dependencies between runs. A release is always built from nothing.
    default: "false"

runs:
  using: composite
  steps:
    - shell: bash
      run: |
        version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
        rustup toolchain install "$version" --profile minimal --component clippy,rustfmt --no-self-update
        rustup default "$version"
    - if: inputs.cache == 'true'
      uses: actions/cache@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      with:
        path: |
          ~/.cargo/registry
          target/debug
        key: ${{ github.job }}-${{ hashFiles('**/Cargo.lock', 'Cargo.toml') }}
