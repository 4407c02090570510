"""A study's own model and probe task, in extensions/."""

from wordshapes.storage.files import read_json

MODEL = """
import numpy as np

from wordshapes.training.settings import ModelSettings
from wordshapes.training.trainer import EpochChunk, Trainer

from ._constants import VALUE


class ConstantSettings(ModelSettings): ...


class ConstantTrainer(Trainer):
    epochs = 1

    def __init__(self, corpus, settings, setup):
        self.state = {"vectors": np.full((len(corpus.words), settings.dim), VALUE, np.float32)}

    def estimate_loss(self):
        return 0

    def run_epoch(self, epoch):
        yield EpochChunk(0, 1, 1)

    def export_tensors(self):
        return self.state
"""
TASK = """
from wordshapes.probes.task import Metric
from wordshapes.probes.tasks.depth import Depth


class MyDepth(Depth):
    metrics = {"my_nspr": Depth.metrics["nspr"]}

    def score(self, *arguments):
        return {"my_nspr": super().score(*arguments)["nspr"]}
"""


def test_extension_model_retrains_after_its_helper_changes(study):
    (study.path / "extensions/trainers").mkdir()
    (study.path / "extensions/trainers/constant.py").write_text(MODEL)
    (study.path / "extensions/trainers/_constants.py").write_text("VALUE = 1")
    study.run("echo '  mine: {kind: constant, corpus: wiki, dim: 2}' >> params.yaml")
    assert study.repro("train") == {"settings", "train@mine"}

    study.edit("extensions/trainers/_constants.py", "1", "25")
    assert study.repro("train") == {"settings", "train@mine"}
    query = "import wordshapes; print(wordshapes.load('data/models/mine')['t0w0'])"
    assert study.run(f'python -c "{query}"') == "[25. 25.]\n"


def test_extension_probe_task_is_trained_and_tracked(full_study):
    (full_study.path / "extensions/probes/tasks").mkdir(parents=True)
    (full_study.path / "extensions/probes/tasks/my_depth.py").write_text(TASK)
    full_study.edit("params.yaml", "epochs: 2}", "epochs: 2, tasks: [depth, my_depth]}")
    assert full_study.repro("evaluate_probe") - {"settings", "check_probes@bert"} == {
        "probe@bert",
        "evaluate_probe@bert",
    }
    metrics = read_json(full_study.path / "metrics/probes/bert.json")
    assert {"nspr", "my_nspr"} <= set(metrics) and -1 <= metrics["my_nspr"] <= 1
