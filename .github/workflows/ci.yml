name: CI
on: [push, pull_request]
permissions:
  contents: read

jobs:
  cells:
    runs-on: ubuntu-22.04
    outputs:
      names: ${{ steps.list.outputs.names }}
    steps:
      - uses: actions/checkout@v4
      - id: list
        run: echo "names=$(.ci/matrix --list)" >>"$GITHUB_OUTPUT"

  matrix:
    needs: cells
    # Its gcc is old enough for every toolkit.
    runs-on: ubuntu-22.04
    strategy:
      fail-fast: false
      matrix:
        cell: ${{ fromJSON(needs.cells.outputs.names) }}
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/matrix '${{ matrix.cell }}'

  checks:
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        command: [make test, make && .ci/onednn, .ci/sanitizers, .ci/fuzz, .ci/python, .ci/wheel, .ci/lint, .ci/embedding]
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: ${{ matrix.command }}

  aarch64:
    runs-on: ubuntu-24.04-arm
    steps:
      - uses: actions/checkout@v4
      - run: make test
