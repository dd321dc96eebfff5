name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: astral-sh/setup-uv@v7
      - name: The tag names this version
        run: test "$GITHUB_REF_NAME" = "v$(uv version --short)"
      - run: uv run pytest --installs
      - run: uv build && uv build --all-packages
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist

  # Each package must name this workflow and environment as its trusted publisher. No token is stored.
  publish:
    needs: build
    runs-on: ubuntu-latest
    environment: release
    permissions:
      id-token: write
    steps:
      - uses: astral-sh/setup-uv@v7
      - uses: actions/download-artifact@v5
        with:
          name: dist
          path: dist
      - run: uv publish --trusted-publishing always
