name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      # bash can't run a script whose lines end in CR LF.
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      # Windows runners have no OpenGL that napari can use.
      - if: runner.os == 'Windows'
        uses: pyvista/setup-headless-display-action@v4
      - run: bash .ci/run
        shell: bash
        env:
          PYTHON: python
