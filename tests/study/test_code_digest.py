"""An edit to the source reruns the stages whose output it could change, and no others."""

import re
import shutil

import pytest

from wordshapes.storage import code_digest
from wordshapes.storage.code_digest import compute_code_digest
from wordshapes.study.pin import TEMPLATE_DIRECTORY, read_constraints

TRAINERS = {"train.glove", "train.word2vec", "train.word2box"}
ENCODER_STAGES = {"extract.transformer", "evaluate_encoder.transformer", "check_probes.transformer"}


@pytest.fixture
def source(tmp_path, monkeypatch):
    package = shutil.copytree(code_digest.PACKAGE_DIRECTORY, tmp_path / "wordshapes")
    shutil.copy(TEMPLATE_DIRECTORY / "constraints.txt", tmp_path)
    monkeypatch.setattr(code_digest, "PACKAGE_DIRECTORY", package)
    return package


@pytest.fixture
def list_changed_digests(source):
    """Return a function that lists the starter's digests that changed during the test."""
    stages = {path.stem for path in TEMPLATE_DIRECTORY.glob("stages/[a-z]*.py")} - {"settings"}
    kind_stages = TRAINERS | ENCODER_STAGES
    names = kind_stages | (stages - {name.partition(".")[0] for name in kind_stages})

    def compute_digests():
        extensions, versions = source.parent / "extensions", read_constraints(source.parent)
        parts = {name: name.partition(".") for name in names}
        return {
            name: compute_code_digest(
                TEMPLATE_DIRECTORY / f"stages/{stage}.py", kind, extensions, versions
            )
            for name, (stage, _, kind) in parts.items()
        }

    initial_digests = compute_digests()
    return lambda: {
        name for name, digest in compute_digests().items() if digest != initial_digests[name]
    }


def append_statement(path):
    path.write_text(path.read_text("utf-8") + "\nEDITED = 1\n", "utf-8")


@pytest.mark.slow
@pytest.mark.parametrize(
    "module, expected",
    [
        ("probes/drawing.py", {"report"}),
        ("report/page.css", {"report"}),
        ("encoders/kinds/elmo.py", {"import_model"}),
        ("cli/main.py", set()),
        ("trainers/glove/kernel.py", {"train.glove", "references"}),
        ("training/loop.py", {*TRAINERS, "references"}),
        ("training/windows.py", {*TRAINERS, "references"} - {"train.glove"}),
        ("downloads/hub.py", {"download"}),
        (
            "encoders/subwords.py",
            ENCODER_STAGES - {"check_probes.transformer"} | {"minimal_pairs", "import_model"},
        ),
    ],
)
def test_edit_invalidates_only_stages_that_import_it(
    source, list_changed_digests, module, expected
):
    append_statement(source / module)
    assert list_changed_digests() - {"check_probes.transformer"} == expected


def test_shared_module_invalidates_every_stage(source, list_changed_digests):
    append_statement(source / "storage/files.py")
    assert {
        "download",
        "tokenize",
        "extract.transformer",
        "probe",
        *TRAINERS,
    } <= list_changed_digests()


def test_dictionary_version_invalidates_tokenize(source, list_changed_digests):
    path = source.parent / "constraints.txt"
    path.write_text(
        path.read_text().replace("unidic-lite==", "unidic-lite==9").replace("torch==", "torch==9")
    )
    assert "tokenize" in list_changed_digests() and "download" not in list_changed_digests()


def test_extension_digest_includes_messages(source, list_changed_digests):
    (path := source.parent / "extensions/probes/tasks/mine.py").parent.mkdir(parents=True)
    digests = set()
    for relation in "advcl", "acl":
        path.write_text(f"RELATIONS = dict(hint={relation!r})")
        digests.add(
            compute_code_digest(
                TEMPLATE_DIRECTORY / "stages/probe.py", "", source.parent / "extensions"
            )
        )
    assert len(digests) == 2


@pytest.mark.slow
def test_messages_and_comments_invalidate_nothing(source, list_changed_digests):
    reworded_count = 0
    for path in source.rglob("*.py"):
        text = path.read_text("utf-8")
        text, count = re.subn(r'((?:Error\(|log_message\(|hint ?= ?)\s*f?")', r"\1Sorry, ", text)
        path.write_text(re.sub(r'^"""', '# A comment.\n"""Reworded. ', text), "utf-8")
        reworded_count += count
    assert reworded_count > 100
    assert list_changed_digests() == set()


def test_new_trainer_invalidates_no_training(source, list_changed_digests):
    shutil.copytree(source / "trainers/svd", source / "trainers/mine")
    assert list_changed_digests() == {"references"}  # An `init_from` may name any kind.


@pytest.mark.parametrize(
    "old, new",
    [
        ("RATE = 0.5", "RATE = 0.6"),
        ("RATE = 0.5", "RATE = '0.5'"),
        ("'A sentence.'", "'Another sentence.'"),
        ("x < 0", "x <= 0"),
        ("ValueError", "KeyError"),
        ("f'{x:.1f}'", "f'{x:.2f}'"),
        ("x: int", "x: float"),
    ],
)
def test_behavior_change_alters_digest(tmp_path, old, new):
    original = (
        "RATE = 0.5\nTEXT = 'A sentence.'\ndef f(x: int):\n if x < 0: raise ValueError('No.')\n"
    )
    original += " return f'{x:.1f}'\n"
    digests = set()
    for text in original, original.replace(old, new):
        (tmp_path / "stage.py").write_text(text)
        digests.add(compute_code_digest(tmp_path / "stage.py"))
    assert len(digests) == 2
