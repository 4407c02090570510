# Recomputes the starter. Fails if a metric is worse than on the target branch, or is not committed.
name: metrics

on: pull_request

permissions:
  contents: read

env:  # A runner has no GPU, and PyPI's torch brings gigabytes of CUDA libraries.
  PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0  # the target branch holds the metrics to compare with
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
          cache: pip
          cache-dependency-path: constraints.txt
      - name: Install
        run: |
          make install
          echo "$PWD/.venv/bin" >> "$GITHUB_PATH"
      - name: Recompute
        run: dvc repro --force
      - name: Compare
        shell: bash  # with pipefail, so that tee does not hide a failure
        run: wordshapes check "origin/$GITHUB_BASE_REF" --committed --markdown | tee -a "$GITHUB_STEP_SUMMARY"
