# Builds the archive, the wheel and the npm package for each platform, and the image. For a tag, it attaches them all to
# a draft release. It publishes nothing to PyPI, npm or an image registry.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

env:
  RUST_VERSION: "1.95"

jobs:
  packages:
    name: ${{ matrix.name }}
    runs-on: ${{ matrix.runner }}
    # A binary needs the glibc that it was built against, so Linux builds run in an old one.
    container: ${{ matrix.container }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: linux-x86_64, runner: ubuntu-24.04, container: quay.io/pypa/manylinux_2_28_x86_64 }
          - { name: linux-aarch64, runner: ubuntu-24.04-arm, container: quay.io/pypa/manylinux_2_28_aarch64 }
          - { name: macos-x86_64, runner: macos-15-intel }
          - { name: macos-aarch64, runner: macos-15 }
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Set up the container
        if: matrix.container
        run: |
          curl --proto '=https' --tlsv1.2 --silent --show-error --fail https://sh.rustup.rs |
            sh -s -- -y --default-toolchain none
          printf '%s\n' "$HOME/.cargo/bin" /opt/python/cp312-cp312/bin >> "$GITHUB_PATH"
          # The profile-guided build trains on PostgreSQL.
          dnf --assumeyes module enable postgresql:15
          dnf --assumeyes install postgresql-server procps-ng
      - name: Install Rust
        run: |
          rustup toolchain install "$RUST_VERSION" --profile minimal --component llvm-tools
          rustup default "$RUST_VERSION"
      - if: runner.os == 'Linux'
        run: cargo xtask dist
      - if: runner.os != 'Linux'
        run: cargo xtask dist --no-profile
      - name: Try the wheel
        run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install --no-index target/dist/*.whl
          "$RUNNER_TEMP/venv/bin/porthole" --version
          "$RUNNER_TEMP/venv/bin/python" -c 'from porthole_mcp import token'
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.name }}
          path: target/dist/
          if-no-files-found: error

  image:
    name: image-${{ matrix.arch }}
    runs-on: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - { arch: x86_64, runner: ubuntu-24.04 }
          - { arch: aarch64, runner: ubuntu-24.04-arm }
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: docker build --tag porthole .
      - run: docker run --rm porthole --version
      - shell: bash
        run: docker save porthole | gzip > "porthole-image-${{ matrix.arch }}.tar.gz"
      - uses: actions/upload-artifact@v4
        with:
          name: image-${{ matrix.arch }}
          path: porthole-image-*.tar.gz
          if-no-files-found: error

  draft:
    if: github.ref_type == 'tag'
    needs: [packages, image]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - name: Attach the files to a draft release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum porthole* > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --verify-tag \
            --notes "See CHANGELOG.md." porthole* SHA256SUMS
