"""A file that no stage wrote is never deleted: it is preserved, or named in an error."""

import pytest

from wordshapes.study.creation import create_study

WORD_MODEL_PARAMS = """
corpora:
  mine: {path: data/my-text.txt}
models:
  glove: {kind: glove, corpus: mine, dim: 16}
"""


def write_user_files(study, *names):
    for name in names:
        (study.path / name).parent.mkdir(parents=True, exist_ok=True)
        (study.path / name).write_text(f"my own {name}")


def are_unchanged(study, *names):
    return all((study.path / name).read_text() == f"my own {name}" for name in names)


def test_new_study_preserves_existing_files(study, tmp_path):
    text, study.path = study.path / "data/my-text.txt", tmp_path / "thesis"
    user_files = "report/thesis.tex", "plots/a.png", "metrics/a.csv", "data/benchmarks/a.json"
    write_user_files(study, *user_files)
    create_study(study.path)
    text.rename(study.path / "data/my-text.txt")
    (study.path / "params.yaml").write_text(WORD_MODEL_PARAMS)

    for name in "plots/loss.csv", "metrics/models/glove.json", "report/figures/a.svg":
        write_user_files(study, name)
        assert f"{name} is at an output path" in study.run("dvc repro", status=255)
        assert are_unchanged(study, name)
        (study.path / name).unlink()

    assert "report" in study.repro()
    assert are_unchanged(study, *user_files)
    assert "report/thesis.tex" in study.run("git status --porcelain --untracked-files=all")
    assert study.run("dvc status").strip() == "Data and pipelines are up to date."


def test_files_beside_outputs_survive_reruns_and_experiments(full_study):
    directories = "models/glove", "treebanks/sample", "corpora/wiki/subsample", "states/bert"
    user_files = [
        *(f"data/{directory}/notes.txt" for directory in directories),
        "report/thesis.tex",
    ]
    write_user_files(full_study, *user_files)
    full_study.run("dvc repro --force --single-item treebank@sample subsample@wiki")
    full_study.run("dvc exp run train@glove -S models.glove.dim=8 -S '~models.svd'")
    assert are_unchanged(full_study, *user_files)
    assert not (full_study.path / "metrics/models/svd.json").exists()


def test_untracked_file_in_output_directory_is_rejected(full_study):
    write_user_files(full_study, "data/raw/bert/notes.txt")
    assert "data/raw/bert/notes.txt is at an output path" in full_study.run("dvc repro", status=255)
    assert are_unchanged(full_study, "data/raw/bert/notes.txt")

    full_study.run(
        "rm data/raw/bert/notes.txt; cp report/figures/loss.svg report/figures/final.svg"
    )
    assert "report/figures/final.svg is at an output path" in full_study.run(
        "dvc repro -s report", status=255
    )
    full_study.run("mv report/figures/final.svg report/; dvc repro")
    assert full_study.run("git status --porcelain") == "?? report/\n"


@pytest.mark.parametrize(
    "old, new, name",
    [
        (
            "treebanks:",
            "treebanks:\n  ewt: {path: data/my-treebank.conllu}",
            "treebanks/ewt/dev.json",
        ),
        ("imports:", "imports:\n  mine: {path: data/my-vectors.txt}", "models/mine/info.json"),
    ],
)
def test_new_entry_does_not_overwrite_user_file(full_study, old, new, name):
    write_user_files(full_study, f"data/{name}")
    full_study.edit("params.yaml", old, new)
    assert f"data/{name} is at an output path" in full_study.run("dvc repro", status=255)
    assert are_unchanged(full_study, f"data/{name}")


def test_metric_copies_are_preserved_and_corrupt_metrics_regenerated(study):
    copies = (
        "metrics/paper/glove.json",
        "metrics/models/glove.before.json",
        "data/scores/glove.json",
    )
    study.run(f"mkdir metrics/paper; tee {' '.join(copies)} < metrics/models/glove.json")
    expected = (study.path / "metrics/models/cbow.json").read_bytes()
    study.run("echo '<<<<<<< HEAD {' > metrics/models/cbow.json")
    study.edit("params.yaml", "  glove: {", "  # glove: {")
    study.repro()
    assert not (study.path / "metrics/models/glove.json").exists()
    assert all((study.path / name).exists() for name in copies)
    assert (study.path / "metrics/models/cbow.json").read_bytes() == expected


# Windows refuses to delete a read-only file, and DVC makes its outputs read-only.
WINDOWS_SIMULATION = """
import os, sys
from wordshapes.cli.main import main

def reject_read_only(event, arguments):
    if event == "os.remove":
        path, directory = arguments
        options = {"dir_fd": directory} if directory >= 0 else {}
        if not os.lstat(path, **options).st_mode & 0o200:
            raise PermissionError(13, "Access is denied", path)

sys.addaudithook(reject_read_only)
main()
"""


def test_read_only_outputs_are_replaced_with_windows_semantics(study):
    (study.path.parent / "windows.py").write_text(WINDOWS_SIMULATION)
    study.run("chmod a-w report/*/*; python ../windows.py stage report")
    assert (study.path / "report/figures/loss.svg").stat().st_mode & 0o200
