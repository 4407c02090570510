import inspect
import re
import subprocess

import pytest

from wordshapes.cli.study import init_study
from wordshapes.core.errors import UserError
from wordshapes.study.creation import create_study, list_presets
from wordshapes.study.pin import TEMPLATE_DIRECTORY, check_installation


def test_study_has_preset_and_pin_but_no_source(tmp_path):
    create_study(study := tmp_path / "mön étude", "wikipedia")
    assert (study / "params.yaml").read_bytes() == list_presets()["wikipedia"].read_bytes()
    listing = subprocess.check_output(["git", "ls-files", "-o", "--exclude-standard"], cwd=study)
    files = [name for name in listing.decode().splitlines() if not name.startswith("data/")]
    assert {".dvc/config", ".github/workflows/metrics.yml", ".gitattributes"} <= set(files)
    assert not [name for name in files if name.endswith((".py", "LICENSE"))]
    starter_results = [
        TEMPLATE_DIRECTORY / "dvc.lock",
        *TEMPLATE_DIRECTORY.glob("plots/*.csv"),
        *TEMPLATE_DIRECTORY.glob("metrics/*/*"),
    ]
    assert len(files) + len(starter_results) <= 32
    check_installation(study)


def test_study_joins_enclosing_repository_unless_ignored(tmp_path):
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    (tmp_path / ".gitignore").write_text("/scratch/\n")
    for name in "a/b", "scratch/c":
        create_study(tmp_path / name, "ptb")
    assert (tmp_path / "a/b/.dvc/config").is_file() and not (tmp_path / "a/b/.git").exists()
    assert [path.name for path in tmp_path.glob(".github/workflows/*")] == ["metrics-a-b.yml"]
    assert (tmp_path / "scratch/c/.git").is_dir()


def test_study_files_do_not_mention_development_files(tmp_path):
    create_study(tmp_path)
    for name in "Makefile", "README.md", "params.yaml", "dvc.yaml", *list_presets().values():
        assert not re.search("docs/|pytest|make test", (tmp_path / name).read_text("utf-8")), name


def test_existing_data_is_preserved(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/my-text.txt").write_text("mine")
    create_study(tmp_path)
    assert (tmp_path / "data/my-text.txt").read_text() == "mine"
    assert (tmp_path / "dvc.yaml").is_file()


@pytest.mark.parametrize("name", ["params.yaml", "README.md", ".gitignore"])
def test_existing_files_are_not_overwritten(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(UserError, match=f"{name} exists already"):
        create_study(tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "mine"}


def test_unknown_preset_creates_no_directory(tmp_path):
    with pytest.raises(UserError, match="Did you mean 'wikipedia'"):
        create_study(tmp_path / "study", "wikipeda")
    assert not (tmp_path / "study").exists()


def test_init_help_lists_every_preset():
    source = inspect.getsource(init_study)
    assert [name for name in list_presets() if name not in source] == []
