import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import wordshapes

SETTINGS_MODULE = """
from wordshapes.training.settings import ModelSettings

class AllOnesSettings(ModelSettings): ...
"""
TRAINER_MODULE = """
import numpy as np
from wordshapes.training.trainer import EpochChunk, Trainer

class AllOnesTrainer(Trainer):
    epochs = 1
    def __init__(self, corpus, settings, options):
        self.state = {"vectors": np.ones((len(corpus.words), settings.dim), np.float32)}
    def estimate_loss(self): return 0
    def run_epoch(self, epoch): yield EpochChunk(0, 1, 1)
    def export_tensors(self): return self.state
"""


@pytest.mark.slow
def test_new_trainers_directory_registers_kind(tmp_path):
    shutil.copytree(Path(wordshapes.__file__).parent, tmp_path / "wordshapes")
    directory = tmp_path / "wordshapes/trainers/all_ones"
    directory.mkdir()
    (directory / "settings.py").write_text(SETTINGS_MODULE)
    (directory / "trainer.py").write_text(TRAINER_MODULE)
    script = "import wordshapes; print(wordshapes.train(['a b'] * 5, 'all_ones', dim=2)['a'])"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path) == b"[1. 1.]\n"
