"""Follows "Add a probe task" in docs/architecture.md."""

import csv
import shutil
import sys
from pathlib import Path

import pytest

from wordshapes.core.settings import parse_params
from wordshapes.probes import tasks
from wordshapes.probes.evaluation import evaluate_probe
from wordshapes.probes.parser import load_probe
from wordshapes.probes.settings import ProbeSettings
from wordshapes.probes.sweep import train_probes
from wordshapes.report.csv_files import write_plots
from wordshapes.report.page import write_report
from wordshapes.report.results import Results
from wordshapes.report.statistics.differences import compare_probes
from wordshapes.storage.code_digest import find_reachable_modules
from wordshapes.storage.files import read_json
from wordshapes.storage.serialization import SavedModel
from wordshapes.study.validation import validate_params

TASK_SOURCE = """
from collections import Counter

import numpy as np

from wordshapes.probes.task import Metric, Task


class WordClass(Task):
    metrics = {"tagging": Metric("tag accuracy", "correct_tags", denominator="length")}

    @classmethod
    def labels_in(cls, train):
        return Counter(tag for sentence in train for tag in sentence.upos)

    def columns(self, rank):
        return len(self.labels)

    def targets(self, group):
        return (self.truth(group)["tags"][..., None] == list(self.labels)).astype(np.float32)

    def predict(self, points):
        return points.log_softmax(-1)

    def loss(self, points, targets):
        return -(self.predict(points) * targets).sum()

    def decode(self, predictions, punctuation):
        return {"tags": np.take(list(self.labels), predictions[self.name].argmax(-1))}

    def truth(self, group):
        return {"tags": np.array([sentence.upos for sentence in group.sentences])}

    def score(self, parse, gold):
        return {"correct_tags": (parse["tags"] == self.truth(gold)["tags"]).sum(1)}
"""


@pytest.fixture
def custom_task(tmp_path, monkeypatch):
    (tmp_path / "word_class.py").write_text(TASK_SOURCE)
    monkeypatch.setattr(tasks, "__path__", [*tasks.__path__, str(tmp_path)])
    monkeypatch.chdir(tmp_path)
    yield
    del sys.modules["wordshapes.probes.tasks.word_class"]


@pytest.mark.slow
def test_custom_task_is_trained_scored_reported_and_compared(custom_task, states):
    params = parse_params("probes: {strong: {}, weak: {}}")
    for name, layers in ("strong", [0, 1]), ("weak", [0]):
        names = ["distance", "depth", "word_class"]
        settings = ProbeSettings(
            encoder="", tasks=names, layers=layers, ranks=[4], epochs=10, learning_rate=1
        )
        train_probes(states, settings, 0, Path(name))
        evaluate_probe(SavedModel.read(Path(name)), states, "upos", Path("scores/probes", name))
    results = Results.read(params, Path("scores"))
    for write_outputs in write_plots, write_report:
        write_outputs(results, Path())

    def read_csv(path):
        return list(csv.DictReader(Path(path).read_text("utf-8-sig").splitlines()))

    metrics = read_json(Path("scores/probes/strong/metrics.json"))
    words = read_csv("predictions/probes/strong.csv")
    accuracy = sum(word["gold tag"] == word["predicted tag"] for word in words) / len(words)
    assert list(metrics) == ["uuas", "dspr", "root_accuracy", "nspr", "tagging", "layer"]
    assert metrics["tagging"] == round(accuracy, 4) > 0.85
    row = read_csv("tables/probe-scores.csv")[0]
    assert float(row["tag accuracy low"]) < metrics["tagging"] == float(row["tag accuracy"])
    assert float(read_csv("by-rank.csv")[0]["tagging"]) == metrics["tagging"]
    assert "tag accuracy" in Path("figures/by-layer-tagging.svg").read_text()

    strong_probe, weak_probe = results.probes.values()
    *_, row = compare_probes([weak_probe], [strong_probe])
    assert (row.metric, row.verdict) == ("tagging", "B is higher")
    del weak_probe.items["probe"]["correct_tags"]  # Simulates a revision without the task.
    assert len(compare_probes([weak_probe], [strong_probe])) == 4
    validate_params(parse_params("check: {metrics: {tagging: {tolerance: 0}}}"))


def test_parse_includes_only_parts_of_trained_tasks(custom_task):
    shutil.copytree(Path(__file__).parent / "format-1", "saved")
    probe = load_probe("saved/probe")
    assert probe.parse("The chef ran").tags is None

    info, tensors = probe.saved.info, probe.saved.tensors
    info |= {"word_class": info["depth"], "labels": {"word_class": {"NOUN": 1}}}
    name = "layer{layer}.rank{rank}".format(**info["depth"])
    tensors["word_class.layer0"] = tensors[f"depth.{name}"][:, :1]
    probe.saved.write(Path("saved/probe"))
    assert '"tags": ["NOUN", "NOUN"]' in load_probe("saved/probe").parse("The chef").json()


@pytest.mark.parametrize("stage", ["probe", "evaluate_probe", "transfer"])
def test_stage_imports_every_task_and_no_drawing_module(stage):
    files = {
        file.name
        for file in find_reachable_modules(Path(__file__).parents[2] / f"stages/{stage}.py")
    }
    assert {"distance.py", "depth.py"} <= files
    assert not {"drawing.py", "tree.py", "figures.py"} & files
