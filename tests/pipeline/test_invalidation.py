"""A change reruns what depends on it, and nothing else."""

import json

import pytest

from wordshapes.storage.files import read_json


def test_second_repro_runs_no_stage(full_study):
    assert full_study.repro() == set()
    assert full_study.run("git status --porcelain") == ""


def test_model_setting_retrains_only_that_model(full_study):
    full_study.edit("params.yaml", "dim: 16, x_max: 5", "dim: 2, x_max: 5")
    assert full_study.repro() == {
        "settings",
        "train@glove",
        "evaluate_model@glove",
        "baseline@sample",
        "report",
    }
    changed_metrics = json.loads(full_study.run("dvc metrics diff --json"))
    assert list(changed_metrics) == ["metrics/models/glove.json"]


def test_trainer_edit_retrains_only_that_kind(study):
    study.edit_installed_source("echo 'EDITED = 1' >> trainers/glove/kernel.py")
    assert study.repro() == {"settings", "train@glove"}


def test_edit_to_shared_kernel_function_is_recompiled(study):
    (study.path / "draw.py").write_text(
        "import numpy as np\n"
        "from wordshapes.training.jit import kernel\n"
        "from wordshapes.training.randomness import draw_uniform\n"
        "print(kernel(lambda: draw_uniform(np.uint64(1), 2))())"
    )
    initial_value = float(study.run("python draw.py"))
    study.edit_installed_source("sed -i.old 's/-53/-54/' training/randomness.py")
    assert float(study.run("python draw.py")) == initial_value / 2 > 0


def test_min_count_does_not_rerun_tokenize(study):
    study.edit("params.yaml", "min_count: 1", "min_count: 20")
    assert study.repro("subsample@wiki") == {"settings", "vocab@wiki", "subsample@wiki"}


def test_phrases_do_not_rerun_tokenize(study):
    study.edit("params.yaml", "tokenize: {}", "tokenize: {phrases: true}")
    assert study.repro("vocab@wiki") == {"settings", "phrases@wiki", "vocab@wiki"}


def test_column_edit_reruns_contrast_without_training(full_study):
    items = full_study.path / "data/scores/contrasts/eras/items.json"
    before = read_json(items)
    assert set(before["word"][:2]) == {"t0w0", "t1w0"}
    assert read_json(full_study.path / "metrics/contrasts/eras.json")["words_different"]

    full_study.edit("data/talks.csv", "\n1813,", "\n1913,")
    executed_stages = full_study.repro("contrast@eras")
    assert "contrast@eras" in executed_stages and "train@talks" not in executed_stages
    assert read_json(items) != before


def test_input_edit_invalidates_its_readers(full_study):
    full_study.run("for name in text.txt pairs.tsv treebank.conllu; do echo >> data/my-$name; done")
    readers = {"tokenize@wiki", "benchmark@ws353", "benchmark@simlex", "treebank@sample"}
    assert full_study.list_stale_stages() == readers


@pytest.mark.parametrize(
    "old, new, message",
    [
        ("ranks:", "rank:", "probes.bert.rank: no such setting. Did you mean 'ranks'?"),
        ("glove, corpus: wiki", "glove, corpus: wik", "models.glove.corpus: there is no 'wik'"),
    ],
)
def test_invalid_params_stop_before_any_other_stage(full_study, old, new, message):
    full_study.edit("params.yaml", "seed: 0", "seed: 1")
    full_study.edit("params.yaml", old, new)
    output = full_study.run("dvc repro", status=255)
    assert message in output
    assert output.count("Running stage") == 1
    assert "Traceback" not in output


def test_message_edits_rerun_only_the_report(full_study):
    full_study.edit_installed_source(
        """sed -i 's/raise UserError(f"/&Sorry, /' encoders/*.py
        echo 'EDITED = 1' | tee -a encoders/kinds/elmo.py probes/drawing.py
        cp -r trainers/svd trainers/mine"""
    )
    # An import can distill a transformer, so its digest includes the encoders.
    assert full_study.repro() == {"settings", "import@pretrained", "report"}


def test_reverted_setting_uses_run_cache(study):
    study.edit("params.yaml", "x_max: 5", "x_max: 6")
    assert "train@glove" in study.repro("train@glove")
    study.edit("params.yaml", "x_max: 6", "x_max: 5")
    assert study.repro() == {"settings"}
    assert study.has_clean_worktree()


def test_every_section_is_optional(full_study):
    (full_study.path / "params.yaml").write_text("seed: 0\nmodels: {}\n")
    assert full_study.repro() == {"settings", "report"}
    assert not list(full_study.path.glob("metrics/*/*"))
    assert "nothing was compared" in full_study.run("wordshapes check", status=1)
