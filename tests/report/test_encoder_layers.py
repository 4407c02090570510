"""The `evaluate_encoder` stage, on an encoder whose layers are independent random vectors."""

from pathlib import Path

import numpy as np
import pytest

from stages import evaluate_encoder
from wordshapes.core.settings import Params
from wordshapes.evaluation.benchmark import Benchmark
from wordshapes.storage.files import read_json


@pytest.mark.slow
def test_layer_selection_is_unbiased_on_random_layers(tmp_path, monkeypatch):
    rng, words = np.random.default_rng(0), [f"word{index}" for index in range(120)]
    pairs = np.reshape(words, (-1, 2)).tolist()
    monkeypatch.chdir(tmp_path)
    Benchmark("similarity", pairs, list(range(60)), in_mean=True).write(
        Path("data/benchmarks/set.json")
    )
    monkeypatch.setattr(
        evaluate_encoder,
        "encode_isolated_words",
        lambda *_: (words, dict(enumerate(rng.normal(size=(8, len(words), 4))))),
    )
    encoder = {"kind": "transformer", "path": "unused", "treebank": "unused"}
    scores, maxima = [], []
    for _ in range(20):
        evaluate_encoder.main(Params(encoders={"x": encoder}, benchmarks={"set": {}}), "x")
        scores.append(read_json(Path("metrics/encoders/x.json"))["spearman"])
        details = read_json(Path("data/scores/encoders/x/details.json"))
        maxima.append(max(details["by_layer"]["spearman"]))
    assert np.mean(maxima) > 0.15
    assert np.mean(scores) == pytest.approx(0, abs=0.08)
