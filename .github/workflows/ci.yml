name: Checks

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: packaging/constraints.txt
      # Runners differ in CPU, and the engine is built for one, so the cache gathers several.
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/inglenook-build
            ~/.cache/inglenook-tests
          key: checks-${{ hashFiles('packaging/constraints.txt') }}-${{ github.run_id }}
          restore-keys: checks-${{ hashFiles('packaging/constraints.txt') }}-
      - run: bash .ci/run
