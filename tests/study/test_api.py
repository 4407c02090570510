import gc
import inspect
import shutil
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest

import wordshapes
from wordshapes.core.errors import UserError
from wordshapes.embeddings.boxes.model import Boxes
from wordshapes.training import resamples


def test_export_model_needs_only_top_level_import():
    script = "import wordshapes; wordshapes.embeddings.exporting.export_model"
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("text", ["the cat sat. " * 40, "the cat sat.\non a mat", "no-such.txt"])
def test_train_explains_text_passed_as_path(text):
    with pytest.raises(UserError, match=r"no file or .* pass it in a list"):
        wordshapes.train(text, "glove")


@pytest.mark.parametrize("seed", [-1, None])
def test_train_validates_seed_before_reading_text(seed):
    with pytest.raises(UserError, match="seed: should be"):
        wordshapes.train("no-such.txt", "glove", seed=seed)


@pytest.mark.parametrize("owner", [wordshapes, Boxes])
def test_public_functions_have_signatures(owner):
    members = inspect.getmembers(owner, inspect.isfunction)
    signatures = [inspect.signature(member) for name, member in members if name[0] != "_"]
    assert len(signatures) >= 7 and all(signature.parameters for signature in signatures)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc/self/maps")
@pytest.mark.parametrize("error_type", [None, UserError, KeyboardInterrupt])
def test_train_unmaps_temporary_files_before_deleting_them(monkeypatch, request, error_type):
    train, rmtree, is_mapped = resamples.train, shutil.rmtree, {}

    def train_with_cycle(corpus, *arguments):
        cycle = [corpus]
        cycle.append(cycle)  # Numba's compiler leaves such cycles.
        if error_type:
            raise error_type
        return train(corpus, *arguments)

    def record_and_remove(path, **options):
        is_mapped[path] = str(path) in Path("/proc/self/maps").read_text()
        rmtree(path, **options)

    monkeypatch.setattr(resamples, "train", train_with_cycle)
    monkeypatch.setattr(shutil, "rmtree", record_and_remove)
    gc.disable()
    request.addfinalizer(gc.enable)
    with pytest.raises(error_type) if error_type else nullcontext():
        wordshapes.train(["the cat sat on the mat"] * 20, "svd", dim=2)
    assert set(is_mapped.values()) == {False}
