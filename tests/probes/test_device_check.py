"""The device check before a sweep. "cpu:0" runs the GPU code paths on the CPU."""

import pytest

from wordshapes.core.errors import UserError
from wordshapes.probes import training
from wordshapes.probes.settings import ProbeSettings
from wordshapes.probes.sweep import train_probes
from wordshapes.probes.training import build_chunks
from wordshapes.storage.serialization import SavedModel


@pytest.fixture
def train_on_device(states, tmp_path, monkeypatch):
    def train_on_device(**values):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setenv("WORDSHAPES_DEVICE", "cpu:0")
        train_probes(states, ProbeSettings(encoder="", epochs=1, **values), 0, tmp_path / "probes")
        return SavedModel.read(tmp_path / "probes")

    return train_on_device


@pytest.mark.slow
def test_matching_gradients_keep_the_device(train_on_device):
    assert train_on_device(control_tasks=True).info["made_with"]["device"] == "cpu:0"


@pytest.mark.parametrize("task_name", ["distance", "depth", "head", "relation", "upos"])
@pytest.mark.slow
def test_mismatch_in_one_task_rejects_the_device(train_on_device, monkeypatch, task_name):
    def build_corrupted_chunks(tasks, groups, seed, device):
        chunks = build_chunks(tasks, groups, seed, device)
        for chunk in chunks if device != "cpu" else ():
            chunk.targets[task_name].zero_()
        return chunks

    monkeypatch.setattr(training, "build_chunks", build_corrupted_chunks)
    with pytest.raises(UserError, match=f"differs from the CPU's in `{task_name} gradient`"):
        train_on_device()
