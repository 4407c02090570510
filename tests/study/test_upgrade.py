"""An upgrade never loses an edit. tests/pipeline upgrades studies of the real releases."""

import json
import shutil
import subprocess

import pytest
import yaml

from wordshapes.core.errors import UserError
from wordshapes.storage.files import list_files, write_files
from wordshapes.study import creation, pin
from wordshapes.study.creation import create_study
from wordshapes.study.merging import merge_file
from wordshapes.study.upgrade import upgrade_study

SOURCE = "src/wordshapes"
OLD_FILES = {
    name: f"the released {name}\n".encode()
    for name in (f"{SOURCE}/api.py", "stages/train.py", "LICENSE", "pyproject.toml", ".gitignore")
} | {"dvc.yaml": b"stages: {report: {cmd: old}}\n", "data/samples/a.txt": b"a\n"}


def read_files(study):
    files = (file for file in list_files(study) if ".git" not in file.parts)
    return {file.relative_to(study).as_posix(): file.read_bytes() for file in files}


def run_git(study, *arguments):
    return subprocess.check_output(["git", *arguments], cwd=study, text=True).strip()


@pytest.fixture
def old_study(tmp_path):
    """A study with a copy of the source, as 0.2.0 wrote it."""
    write_files(tmp_path, OLD_FILES | {"params.yaml": b"seed: 1\n"})
    run_git(tmp_path, "init")
    run_git(tmp_path, "add", ".")
    ids = {name: run_git(tmp_path, "hash-object", name)[:16] for name in OLD_FILES}
    (tmp_path / ".wordshapes.json").write_text(json.dumps({"version": "0.2.0", "files": ids}))
    return tmp_path


def test_unedited_source_copy_is_replaced_by_pin(old_study):
    write_files(old_study, {f"{SOURCE}/__pycache__/api.pyc": b""})
    (old_study / "LICENSE").write_bytes(OLD_FILES["LICENSE"].replace(b"\n", b"\r\n"))
    upgrade_study(old_study)
    user_files = {"params.yaml": b"seed: 1\n", "data/samples/a.txt": b"a\n"}
    assert read_files(old_study) == creation.render_study_files(old_study) | user_files
    assert not (old_study / "src").exists()
    second_upgrade = upgrade_study(old_study)
    assert not second_upgrade.written and not second_upgrade.deleted


def test_user_files_are_preserved_and_modules_become_extensions(old_study):
    modules = "models/mine/trainer.py", "embeddings/balls/model.py", "probes/tasks/my_task.py"
    user_files = {"stages/mine.py": b"stage", "src/other.py": b"other", "pyproject.toml": b"edited"}
    write_files(old_study, user_files | {f"{SOURCE}/{name}": name.encode() for name in modules})
    (old_study / ".gitignore").write_bytes(OLD_FILES[".gitignore"] + b"secrets\n")
    (old_study / "dvc.yaml").write_text("stages: {report: {cmd: old}, mine: {cmd: date}}\n")
    upgrade_study(old_study)
    files = read_files(old_study)
    assert (
        user_files
        | {f"extensions/{name.replace('models', 'trainers')}": name.encode() for name in modules}
    ).items() <= files.items()
    assert {b"secrets", b"/data/models/"} <= set(files[".gitignore"].split())
    stages = yaml.safe_load(files["dvc.yaml"])["stages"]
    assert (stages["mine"]["cmd"], stages["report"]["cmd"]) == ("date", "wordshapes stage report")


@pytest.mark.parametrize(
    "name",
    [
        f"{SOURCE}/api.py",
        f"{SOURCE}/added.py",
        f"{SOURCE}/models/glove/added.py",
        "stages/train.py",
        "dvc.yaml",
        "Makefile",
    ],
)
def test_conflicting_edit_stops_upgrade_or_is_backed_up(old_study, name):
    write_files(old_study, {name: (edited_content := b"stages: {report: {cmd: edited}}\n")})
    before = read_files(old_study)
    with pytest.raises(UserError, match=f"nothing was changed.*{name}"):
        upgrade_study(old_study)
    assert read_files(old_study) == before

    (old_study / "before-upgrade-1").mkdir()
    upgrade_study(old_study, set_aside=True)
    assert read_files(old_study)[f"before-upgrade-2/{name}"] == edited_content
    assert read_files(old_study).get(name) == creation.render_study_files(old_study).get(name)


def test_pinned_study_gets_new_pin_and_keeps_edits(tmp_path, monkeypatch):
    shutil.copytree(creation.STUDY_TEMPLATE, template := tmp_path / "template")
    with monkeypatch.context() as patch:
        patch.setattr(creation, "STUDY_TEMPLATE", template)
        for module in creation, pin:
            patch.setattr(module, "compute_version", lambda: "0.2.5+gabc")
        workflow = template / "workflow.yml"
        workflow.write_text(workflow.read_text().replace("ubuntu-latest", "old-runner"))
        create_study(study := tmp_path / "study")
    with pytest.raises(UserError, match=r"pins wordshapes 0.2.5\+gabc.*wordshapes upgrade"):
        pin.check_installation(study)
    workflow, requirements = study / ".github/workflows/metrics.yml", study / "requirements.txt"
    workflow.write_text(workflow.read_text().replace("#   AWS_ACCESS", "  AWS_ACCESS"))
    requirements.write_text(requirements.read_text().replace("gabc\n", "gabc\ndvc[s3]\n"))

    upgrade_study(study)
    pin.check_installation(study)
    assert len(list(study.glob("vendor/*"))) == 1
    assert "ubuntu-latest" in workflow.read_text() and "#   AWS_ACCESS" not in workflow.read_text()
    pins = [
        line for line in requirements.read_text().splitlines() if "[" in line and line[0] != "#"
    ]
    assert pins == [f"wordshapes[all]=={pin.compute_version()}", "dvc[s3]"]


def test_extension_imports_are_migrated(old_study):
    source = b"from wordshapes.models.training.trainer import A\nimport wordshapes.models.mine.b\n"
    write_files(old_study, {f"{SOURCE}/models/mine/trainer.py": source})
    upgrade_study(old_study)
    assert read_files(old_study)["extensions/trainers/mine/trainer.py"] == (
        b"from wordshapes.training.trainer import A\nimport wordshapes.trainers.mine.b\n"
    )


def test_added_plots_and_top_level_keys_are_merged():
    original, new = b"stages: {a: 1}\nplots: [x]\n", b"stages: {a: 2}\nplots: [y]\n"
    current = b"stages: {a: 1}\nplots: [x, mine]\nmetrics: [mine.json]\n"
    merged_pipeline = yaml.safe_load(merge_file("dvc.yaml", current, original, new))
    assert merged_pipeline == {"stages": {"a": 2}, "plots": ["y", "mine"], "metrics": ["mine.json"]}


def test_newer_study_is_not_downgraded(old_study):
    (old_study / ".wordshapes.json").write_text('{"version": "10.0", "files": {}}')
    with pytest.raises(UserError, match="Install a newer one"):
        upgrade_study(old_study)
