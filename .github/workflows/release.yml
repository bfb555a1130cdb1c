# Pushing the tag vX.Y.Z publishes binaries, the hooks and the chart as a release, and the image to this repository's
# registry.
name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  version:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
      - name: Check that the tag is the crate's version
        run: grep -Fx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml

  ci:
    needs: version
    uses: ./.github/workflows/ci.yml

  binary:
    needs: version
    timeout-minutes: 60
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, target: x86_64-unknown-linux-musl}
          - {runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl}
          - {runner: macos-15, target: aarch64-apple-darwin}
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
      RUSTUP_TOOLCHAIN: "1.95"
    steps:
      - uses: actions/checkout@v6
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET"
      - if: runner.os == 'Linux'
        run: |
          sudo apt-get update && sudo apt-get install -y musl-tools
          echo "CC_${TARGET//-/_}=musl-gcc" >> "$GITHUB_ENV"
      - run: cargo build --release --locked --bin ratewatch --target "$TARGET"
      - name: Check that it is static
        if: runner.os == 'Linux'
        run: file "target/$TARGET/release/ratewatch" | grep -E 'static(ally|-pie) linked'
      - name: Pack it
        run: |
          name=ratewatch-${GITHUB_REF_NAME#v}-$TARGET
          mkdir -p "$name/completions" dist
          cp -R "target/$TARGET/release/ratewatch" LICENSE README.md CHANGELOG.md docs dashboards deploy "$name"
          # The archive has no source to build from.
          image=ghcr.io/$(tr '[:upper:]' '[:lower:]' <<<"$GITHUB_REPOSITORY"):${GITHUB_REF_NAME#v}
          sed "s|^  build: .*|  image: $image|" deploy/compose.yaml > "$name/deploy/compose.yaml"
          rm "$name/deploy/Dockerfile"
          for shell in bash zsh fish; do
            "$name/ratewatch" completions "$shell" > "$name/completions/ratewatch.$shell"
          done
          tar -czf "dist/$name.tar.gz" "$name"
      - uses: actions/upload-artifact@v7
        with:
          name: dist-${{ matrix.target }}
          path: dist/*
          if-no-files-found: error

  clients:
    needs: version
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
      - run: |
          cp LICENSE clients/python
          cp LICENSE clients/node
          python3 -m pip wheel --wheel-dir dist ./clients/python
          # Helm gives the chart the name that npm would give this.
          mv "$(npm pack --silent ./clients/node)" "dist/ratewatch-node-${GITHUB_REF_NAME#v}.tgz"
      - uses: actions/upload-artifact@v7
        with:
          name: dist-clients
          path: dist/*
          if-no-files-found: error

  image:
    needs: ci
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, arch: amd64}
          - {runner: ubuntu-24.04-arm, arch: arm64}
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v6
      - uses: docker/login-action@v4
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - env:
          ARCH: ${{ matrix.arch }}
        run: |
          image=ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}-$ARCH
          docker build -f deploy/Dockerfile -t "$image" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            --label "org.opencontainers.image.revision=$GITHUB_SHA" .
          docker run --rm "$image" --version
          docker push "$image"

  publish:
    needs: [binary, clients, image]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@v6
      - uses: actions/download-artifact@v8
        with:
          pattern: dist-*
          path: dist
          merge-multiple: true
      - uses: docker/login-action@v4
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - env:
          GH_TOKEN: ${{ github.token }}
        run: |
          version=${GITHUB_REF_NAME#v}
          image=ghcr.io/${GITHUB_REPOSITORY,,}
          tags=(--tag "$image:$version")
          flags=(--verify-tag --generate-notes)
          if [[ $version == *-* ]]; then flags+=(--prerelease); else tags+=(--tag "$image:latest"); fi
          docker buildx imagetools create "${tags[@]}" "$image:$version-amd64" "$image:$version-arm64"
          sed -i "s|^  repository: .*|  repository: $image|" deploy/helm/ratewatch/values.yaml
          helm package deploy/helm/ratewatch --destination dist
          (cd dist && sha256sum -- * > ../SHA256SUMS)
          gh release create "$GITHUB_REF_NAME" "${flags[@]}" dist/* SHA256SUMS
