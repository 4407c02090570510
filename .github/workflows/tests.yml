name: tests

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

env:  # A runner has no GPU, and PyPI's torch brings gigabytes of CUDA libraries.
  PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu

jobs:
  tests:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0  # tests upgrade studies of earlier releases
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"  # for gensim, which some tests compare with
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
          cache: pip
          cache-dependency-path: constraints.txt
      - run: .ci/run

  # The pipeline's tests need bash and Linux tools, so these systems run the starter instead.
  starter:
    strategy:
      fail-fast: false
      matrix:
        system: [macos-latest, windows-latest]
    runs-on: ${{ matrix.system }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - run: python -m pip install --quiet --constraint constraints.txt . pytest
      - run: pytest tests/training/test_kernel_cache.py tests/training/test_training.py
      - name: Run the starter, and replace its outputs once
        run: |
          wordshapes init "$RUNNER_TEMP/study"
          cd "$RUNNER_TEMP/study"
          dvc repro
          dvc repro --force --single-item download@gensim train@cbow report
          wordshapes similar data/models/word2box "bank & river"
