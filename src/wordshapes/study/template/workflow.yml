# Recomputes the study. Fails if a metric is worse than on the target branch, or is not committed.
name: "<NAME>"

on: pull_request

permissions:
  contents: read

env:  # A runner has no GPU, and PyPI's torch brings gigabytes of CUDA libraries.
  PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu

defaults:
  run:
    shell: bash  # with pipefail, so that tee does not hide a failure
    working-directory: "<DIRECTORY>"

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0  # the target branch holds the metrics to compare with
      - uses: actions/setup-python@v6
        with:
          python-version-file: "<DIRECTORY>/.python-version"
      - name: Install
        run: python -m pip install --quiet --requirement requirements.txt
      - name: Pull the inputs
        # env:  # the remote's credentials
        #   AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
        #   AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
        run: wordshapes pull
      - name: Recompute
        run: dvc repro --force
      - name: Compare
        run: wordshapes check "origin/$GITHUB_BASE_REF" --committed --markdown | tee -a "$GITHUB_STEP_SUMMARY"
