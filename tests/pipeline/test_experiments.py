"""The regression check, experiments and remotes, on a committed study."""

import json
import re
import shutil

from wordshapes.storage.files import read_json
from wordshapes.study.pin import TEMPLATE_DIRECTORY


def test_starter_metrics_fit_terminal_width(study):
    shutil.copyfile(TEMPLATE_DIRECTORY / "params.yaml", study.path / "params.yaml")
    shutil.rmtree(study.path / "metrics")
    shutil.copytree(TEMPLATE_DIRECTORY / "metrics", study.path / "metrics")
    assert max(map(len, study.run("dvc metrics show").splitlines())) <= 160
    for group in "models", "probes":
        assert max(map(len, study.run(f"dvc metrics show -R metrics/{group}").splitlines())) <= 100


def test_check_reports_regressed_model(study):
    study.edit(
        "params.yaml", "cbow, dim: 16, epochs: 5", "cbow, dim: 16, epochs: 1, learning_rate: 1e-9"
    )
    assert "stale (out of date: train@cbow" in study.run("wordshapes check", status=1)
    study.repro()
    outcome = json.loads(study.run("wordshapes check --json", status=1))
    assert "models/cbow spearman: regressed" in outcome["failures"]
    assert all(failure.startswith("models/cbow ") for failure in outcome["failures"])

    study.run("echo 'check: {tolerance: 2}' >> params.yaml")
    assert "Passed against main." in study.run("wordshapes check --markdown")


def test_compare_rejects_only_stale_scores(full_study):
    full_study.edit("params.yaml", "x_max: 5", "x_max: 50")
    error_output = full_study.run("cd data && wordshapes compare glove@main glove", status=2)
    assert re.search("scores are stale .*train@glove", error_output)
    for pair in "glove@main cbow", "pretrained encoders/bert", "bert itself":
        assert "verdict" in full_study.run(f"cd data && wordshapes compare {pair}")


def test_check_passes_after_unchanged_rerun(study):
    assert "train@glove" in study.repro("--force --downstream train@glove")
    assert study.run("git status --porcelain") == ""
    assert "Passed against HEAD." in study.run("cd data && wordshapes check HEAD")


def test_check_rejects_edited_metrics(study):
    study.run("sed -i.old 's/: 0\\./: 1./' metrics/models/glove.json")
    assert "stale (out of date: evaluate_model@glove)" in study.run("wordshapes check", status=1)


def test_check_reports_missing_revision_or_study(study):
    assert study.run("wordshapes check mian", status=2).startswith("error: there is no revision")
    assert "not in a study" in study.run("cd .. && wordshapes check", status=2)


def test_temporary_experiment_overrides_param(study):
    study.run("dvc exp run --temp --name narrow -S models.glove.dim=32")
    assert study.has_clean_worktree()

    study.run("dvc exp apply narrow")
    assert read_json(study.path / "data/models/glove/info.json")["settings"]["dim"] == 32
    assert "Passed against narrow." in study.run("wordshapes check narrow")


def test_second_clone_pulls_and_reruns_nothing(full_study):
    full_study.edit("params.yaml", "  svd: {", "  # svd: {")
    full_study.edit("params.yaml", "  itself: {probe: bert, encoder: bert}", "  {}")
    assert full_study.repro() == {"settings", "baseline@sample", "report"}
    assert not (full_study.path / "metrics/models/svd.json").exists()
    full_study.run(
        "dvc remote add -d store ../store && dvc push && git commit -am 'Drop two entries'"
    )

    full_study.run("git clone . ../clone")
    full_study.path = full_study.path.with_name("clone")
    plots = json.loads(full_study.run("dvc plots diff HEAD~1 --json"))["data"]
    scores = plots["benchmark scores"][0]["content"]["data"]["values"]
    expected = read_json(full_study.path / "metrics/models/glove.json")["ws353"]
    glove = [row for row in scores if row["benchmark"] == "ws353: glove"]
    assert {(row["rev"], float(row["score"])) for row in glove} == {
        ("HEAD~1", expected),
        ("workspace", expected),
    }
    full_study.run("dvc pull")
    assert full_study.repro() == set()
    assert full_study.run("git status --porcelain") == ""
    assert "Passed against HEAD~1." in full_study.run("wordshapes check HEAD~1")
