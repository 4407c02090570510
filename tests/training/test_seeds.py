import numpy as np
import pytest

import wordshapes
from wordshapes.storage.seed_runs import split_seed_runs


@pytest.mark.slow
def test_each_seed_equals_a_single_training():
    rng = np.random.default_rng(0)
    texts = [" ".join(rng.choice(list("abcdefghij"), 20)) for _ in range(200)]
    settings = {"kind": "word2vec", "dim": 16, "epochs": 1}
    runs = split_seed_runs(wordshapes.train(texts, seeds=[5, 7], **settings).saved)
    for run, seed in zip(runs, [5, 7], strict=True):
        for name, tensor in wordshapes.train(texts, seed=seed, **settings).saved.tensors.items():
            assert np.array_equal(run.tensors[name], tensor)
