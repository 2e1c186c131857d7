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
          - { system: ubuntu-24.04, target: x86_64-unknown-linux-musl }
          - { system: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl }
          - { system: macos-15, target: aarch64-apple-darwin }
          - { system: macos-15, target: x86_64-apple-darwin }
    runs-on: ${{ matrix.system }}
    env:
      TARGET: ${{ matrix.target }}
      REPOSITORY: ${{ github.server_url }}/${{ github.repository }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: |
          pip install cargo-zigbuild ziglang wheel
          rustup target add "$TARGET"
          .ci/package out "$TARGET"
          "target/$TARGET/dist/hostcontract" test --file tests/example/hostcontract.toml
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: out/

  publish:
    needs: build
    runs-on: ubuntu-24.04
    # The registries have to know this workflow as a trusted publisher, so it holds no token of theirs.
    permissions:
      contents: write
      id-token: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: built
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes built/*/*.tar.gz*
          # Each system's folder has the same launcher. It comes last, since it needs the others.
          for package in built/*/hostcontract-{linux,darwin}-*.tgz built/x86_64-unknown-linux-musl/hostcontract-[0-9]*.tgz; do
            npm publish "./$package"
          done
          mkdir dist
          cp built/*/*.whl dist
      - uses: pypa/gh-action-pypi-publish@release/v1
