"""A study in a subdirectory of an ordinary DVC repository, and its workflow in a fresh clone."""

import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

PARAMS = """
corpora:
  wiki: {path: ../../text/corpus.txt, vocab: {min_count: 1}, subsample: {threshold: 0}}
benchmarks:
  pairs: {kind: similarity, path: pairs-a.tsv}
prepare: {unused: true}
model: {separator: tab}
models:
  svd: {kind: svd, corpus: wiki, dim: 64}
"""
USER_STAGES = """
  copy_pairs:
    foreach: [a, b]
    do:
      cmd: cp pairs.tsv pairs-${item}.tsv
      deps: [pairs.tsv]
      params: [model.separator]
      outs: ["pairs-${item}.tsv"]
  count:
    matrix: {unit: [l]}
    cmd: mkdir -p metrics/models; echo '{"spearman":1}' > metrics/models/count-${item.unit}.json
    deps: [pairs.tsv]
    metrics: [{"metrics/models/count-${item.unit}.json": {cache: false}}]

plots:
"""


@pytest.fixture
def study(empty_directory, small_template):
    """repository/nlp/study, reproduced and committed. Only its inputs are in the remote."""
    empty_directory.run(
        f"""
        git init -q -b main repository; cd repository; dvc init -q; mkdir text
        printf 'vendor/\\n*.whl\\n.python-version\\n' > .gitignore
        dvc remote add -q -d store '{empty_directory.path}/store'
        cp '{small_template.path}/data/my-text.txt' text/corpus.txt
        echo never pushed > unrelated.txt
        dvc add -q text/corpus.txt unrelated.txt; dvc push -q text/corpus.txt
        dvc import -q --no-exec '{small_template.path}' data/my-pairs.tsv -o text/imported.tsv
        wordshapes init nlp/study --preset ptb
        cp '{small_template.path}/data/my-pairs.tsv' nlp/study/pairs.tsv
        """
    )
    study = replace(empty_directory, path=empty_directory.path / "repository/nlp/study")
    (study.path / "params.yaml").write_text(PARAMS)
    study.edit("dvc.yaml", "\nplots:\n", USER_STAGES)
    study.run("dvc repro && git add --all && git commit -qm 'Add a study'")
    return study


@pytest.fixture
def run_workflow(study, tmp_path):
    """Runs the workflow's steps on a branch, in an environment that has only our dependencies."""
    repository, environment = study.path.parents[1], tmp_path / "environment"
    study.run(f"'{sys.executable}' -m venv --without-pip '{environment}'")
    (site_packages,) = environment.glob("lib/*/site-packages")
    (site_packages / "dependencies.pth").write_text(str(Path(pytest.__file__).parents[1]))
    env = study.env | {
        "PATH": f"{environment}/bin:{study.env['PATH']}",
        "PIP_NO_INDEX": "1",
        "GITHUB_BASE_REF": "main",
        "GITHUB_STEP_SUMMARY": str(tmp_path / "summary.md"),
    }

    def run_workflow(branch, status):
        shutil.rmtree(clone := tmp_path / "clone", ignore_errors=True)
        study.run(f"git clone -q -c core.autocrlf=true -b {branch} '{repository}' '{clone}'")
        workflow = yaml.safe_load((clone / ".github/workflows/metrics-nlp-study.yml").read_bytes())
        directory = clone / workflow["defaults"]["run"]["working-directory"]
        runner = replace(study, path=directory, env=env)
        *steps, last = (step["run"] for step in workflow["jobs"]["check"]["steps"] if "run" in step)
        runner.run("\n".join(steps))
        assert (site_packages / "wordshapes/_template/stages/train.py").is_file()
        return runner, runner.run(f"set -o pipefail; {last}", status=status)

    return run_workflow


def test_workflow_passes_unchanged_branch_and_fails_regressed_or_uncommitted_model(
    study, run_workflow
):
    assert not (study.path / ".git").exists() and not (study.path / ".dvc").exists()
    assert "verdict" in study.run("wordshapes compare svd@main svd")
    assert "0 files changed" in study.run("wordshapes upgrade")

    study.run("git branch unchanged")
    runner, output = run_workflow("unchanged", status=0)
    assert "Passed against origin/main." in output
    assert runner.run("git status --porcelain .") == ""
    assert (runner.path / "metrics/models/count-l.json").is_file()
    assert (runner.path / ".python-version").is_file()

    study.edit("params.yaml", "dim: 64", "dim: 1")
    study.run("git checkout -qb worse && dvc repro")
    study.run("echo '  added: {kind: svd, corpus: wiki, dim: 8}' >> params.yaml")
    study.run("git commit -qam Worse")
    _, output = run_workflow("worse", status=1)
    assert "models/svd pairs: regressed" in output
    assert "metrics/models/added.json at HEAD is missing" in output
