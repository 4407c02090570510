import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import wordshapes
from wordshapes.core.errors import UserError
from wordshapes.trainers.glove.blocks import CELL_DTYPE
from wordshapes.training import loop

MODELS = [
    ("glove", {"epochs": 20}),
    ("word2vec", {"epochs": 5, "batch_size": 512}),
    ("word2vec", {"epochs": 5, "batch_size": 512, "mode": "skipgram"}),
    ("word2box", {"epochs": 5, "batch_size": 512}),
    ("word2box", {"epochs": 5, "batch_size": 512, "mode": "skipgram"}),
    ("word2box", {"epochs": 2, "batch_size": 4096, "optimizer": "adam", "learning_rate": 0.1}),
    ("fasttext", {"epochs": 5, "batch_size": 512}),
    ("svd", {"dim": 4}),
]


def serialize_model(model):
    return {name: array.tobytes() for name, array in model.tensors.items()}, model.info


@pytest.mark.parametrize(("kind", "overrides"), MODELS)
@pytest.mark.slow
def test_model_is_independent_of_thread_count(
    corpus, make_settings, compute_topic_accuracy, monkeypatch, kind, overrides
):
    models = []
    for thread_count in "123":
        monkeypatch.setenv("WORDSHAPES_THREADS", thread_count)
        models.append(loop.train(corpus, make_settings(kind, **overrides), 0))
    assert serialize_model(models[0]) == serialize_model(models[1]) == serialize_model(models[2])
    assert compute_topic_accuracy(models[0]) > 0.9


@pytest.mark.parametrize(("kind", "overrides"), MODELS[:2])
@pytest.mark.slow
def test_spilling_to_disk_does_not_change_model(
    corpus, make_settings, tmp_path, monkeypatch, kind, overrides
):
    expected = loop.train(corpus, make_settings(kind, **overrides), 0)
    dtypes, memmap = [], np.memmap
    monkeypatch.setenv("WORDSHAPES_MEMORY", "0.00002")
    monkeypatch.setattr(np, "memmap", lambda *a, **k: dtypes.append(a[1]) or memmap(*a, **k))
    actual = loop.train(corpus, make_settings(kind, **overrides), 0, tmp_path)
    assert serialize_model(actual) == serialize_model(expected)
    assert dtypes[-1] == (CELL_DTYPE if kind == "glove" else np.int32)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("kind", ["glove", "word2vec", "word2box", "svd"])
def test_model_larger_than_memory_raises(corpus, make_settings, monkeypatch, kind):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=50_000))
    with pytest.raises(UserError, match="GB of memory.*Lower `(dim|batch_size)`"):
        loop.train(corpus, make_settings(kind), 0)


@pytest.mark.parametrize(("kind", "overrides"), MODELS[:4])
@pytest.mark.slow
def test_different_seeds_give_different_losses(corpus, make_settings, kind, overrides):
    a, b = (loop.train(corpus, make_settings(kind, **overrides), seed) for seed in (0, 1))
    assert a.info["loss"] != b.info["loss"]


@pytest.mark.parametrize("mode", ["cbow", "skipgram"])
@pytest.mark.parametrize("loss", ["softmax", "max_margin", "nce", "nll"])
@pytest.mark.parametrize(
    ("temperature", "box"),
    [(0, "corners"), (0.01, "corners"), (2, "corners"), (2, "corner_and_size")],
)
@pytest.mark.slow
def test_word2box_learns_with_each_mode_loss_and_temperature(
    corpus, make_settings, compute_topic_accuracy, mode, loss, temperature, box
):
    settings = make_settings(
        "word2box", mode=mode, loss=loss, intersection_temperature=temperature, box=box,
        epochs=2, window=2, negatives=2, batch_size=2048, learning_rate=1.5,
    )  # fmt: skip
    model = loop.train(corpus, settings, 0)
    assert model.info["loss"][1] < model.info["loss"][0]
    assert compute_topic_accuracy(model) > 0.7


@pytest.mark.parametrize(("kind", "overrides"), MODELS[:-1])
@pytest.mark.slow
def test_excessive_learning_rate_raises_divergence_error(corpus, make_settings, kind, overrides):
    if kind == "glove":  # AdaGrad bounds each step, so short vectors recover.
        overrides = overrides | {"dim": 128}
    with pytest.raises(UserError, match="diverged in epoch 1.*Lower `learning_rate`"):
        loop.train(corpus, make_settings(kind, **overrides | {"learning_rate": 1000}), 0)


@pytest.mark.parametrize("kind", ["glove", "word2vec", "word2box", "svd"])
def test_single_word_lines_raise(make_corpus, make_settings, kind):
    with pytest.raises(UserError, match="nothing to train on"):
        loop.train(make_corpus([[word] for word in range(30)]), make_settings(kind), 0)


@pytest.mark.parametrize(("kind", "overrides"), MODELS[:-1])
@pytest.mark.slow
def test_resumed_training_matches_uninterrupted_training(
    corpus, make_settings, tmp_path, monkeypatch, kind, overrides
):
    settings, run_epoch = make_settings(kind, **overrides), loop._run_epoch
    expected, started_epochs = loop.train(corpus, settings, 0), []

    def interrupt_second_epoch(trainer, epoch, *arguments):
        started_epochs.append(epoch)
        loss = run_epoch(trainer, epoch, *arguments)
        if len(started_epochs) == 2:
            raise KeyboardInterrupt
        return loss

    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(loop, "_run_epoch", interrupt_second_epoch)
    with pytest.raises(KeyboardInterrupt):
        loop.train(corpus, settings, 0, tmp_path)

    assert serialize_model(loop.train(corpus, settings, 0, tmp_path)) == serialize_model(expected)
    assert started_epochs == [0, 1, *range(1, settings.epochs)]


@pytest.mark.slow
def test_cpu_training_does_not_import_torch():
    script = """
import sys, wordshapes
lines = ["the cat drinks milk", "the dog eats meat"] * 50
for kind in ("glove", "word2vec", "fasttext", "word2box"):
    model = wordshapes.train(lines, kind, dim=12, epochs=2, subsample={"threshold": 0})
    assert model.words[0] == "the" and len(model.words) == 7
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.slow
def test_model_from_file_matches_model_from_lines_after_round_trip(tmp_path):
    lines = ["A cat drinks milk.", "A dog eats meat!"] * 50
    (tmp_path / "text.txt").write_text("\n".join(lines))
    options = {"dim": 12, "subsample": {"threshold": 0}}
    wordshapes.train(tmp_path / "text.txt", "word2vec", **options).save(tmp_path / "model")
    expected = wordshapes.train(lines, "word2vec", **options)
    assert np.array_equal(wordshapes.load(tmp_path / "model").vectors, expected.vectors)


@pytest.mark.parametrize(
    "text, arguments, message",
    [
        (["a b"], {"epoch": 3}, "epoch: no such setting. Did you mean 'epochs'"),
        (["a b"], {"min_count": 1}, "Pass vocab={'min_count': 1}"),
        (["a b", 2.5], {}, "item 1 is neither text nor a list of words: 2.5"),
        ([["a", None]], {}, "item 0 is neither"),
    ],
)
def test_invalid_argument_error_names_argument(text, arguments, message):
    with pytest.raises(UserError, match=message):
        wordshapes.train(text, "glove", **arguments)
