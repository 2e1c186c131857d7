name: Release

on:
  push:
    tags: [v*]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          - { system: ubuntu-24.04, target: x86_64-unknown-linux-musl, name: Linux-x86_64 }
          - { system: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl, name: Linux-aarch64 }
          - { system: macos-15, target: aarch64-apple-darwin, name: Darwin-arm64 }
          - { system: macos-15, target: x86_64-apple-darwin, name: Darwin-x86_64 }
    runs-on: ${{ matrix.system }}
    env:
      TARGET: ${{ matrix.target }}
      ARCHIVE: hostcontract-${{ matrix.name }}.tar.gz
    steps:
      - uses: actions/checkout@v4
      - if: runner.os == 'Linux'
        run: |
          sudo apt-get update && sudo apt-get install --yes musl-tools
          echo "CC_${TARGET//-/_}=musl-gcc" >>"$GITHUB_ENV"
      - run: |
          rustup target add "$TARGET"
          cargo build --locked --profile dist --target "$TARGET" --package hostcontract
          "target/$TARGET/dist/hostcontract" test --file tests/example/hostcontract.toml
          cp "target/$TARGET/dist/hostcontract" .
          tar -czf "$ARCHIVE" hostcontract README.md LICENSE-APACHE LICENSE-MIT
          shasum -a 256 "$ARCHIVE" >"$ARCHIVE.sha256"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.name }}
          path: hostcontract-*.tar.gz*

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes hostcontract-*
