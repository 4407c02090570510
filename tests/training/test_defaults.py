"""The defaults train at any `epochs`, `dim` and corpus size. benchmarks/sweep.py tests more."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import wordshapes
from wordshapes.core.errors import UserError
from wordshapes.corpus.settings import SubsampleSettings
from wordshapes.corpus.subsample import compute_keep_probabilities
from wordshapes.trainers.word2vec.trainer import Word2VecTrainer
from wordshapes.training import loop

BASKETS_PATH = Path(__file__).with_name("baskets.txt")  # 30 items; g3i1 is item 1 of group 3
MODELS = [
    ("word2vec", {}),
    ("word2vec", {"mode": "skipgram"}),
    ("word2box", {}),
    ("word2box", {"mode": "skipgram"}),
    ("glove", {}),
]


@pytest.fixture(scope="module")
def zipf_corpus(make_corpus):
    """20,000 tokens of 600 words, with Zipf frequencies and one topic per line."""
    rng, weights = np.random.default_rng(0), 1 / np.arange(1, 151)
    lines = rng.choice(150, (500, 40), p=weights / weights.sum()) * 4 + np.arange(500)[:, None] % 4
    corpus = make_corpus([*lines.tolist(), list(range(600))])
    return replace(
        corpus, keep_probabilities=compute_keep_probabilities(corpus.counts, SubsampleSettings())
    )


@pytest.mark.parametrize("epochs", [1, 2, 3, 5, 10])
@pytest.mark.parametrize(("kind", "overrides"), MODELS)
@pytest.mark.slow
def test_every_epoch_loss_is_below_initial_loss(
    zipf_corpus, make_settings, kind, overrides, epochs
):
    info = loop.train(zipf_corpus, make_settings(kind, epochs=epochs, **overrides), 0).info
    assert max(info["loss"]) < info["untrained_loss"]


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["cbow", "skipgram"])
def test_word2vec_loss_curve_is_independent_of_dim(zipf_corpus, make_settings, mode):
    narrow_info, wide_info = (
        loop.train(zipf_corpus, make_settings("word2vec", mode=mode, epochs=5, dim=dim), 0).info
        for dim in (12, 128)
    )
    assert narrow_info["untrained_loss"] == pytest.approx(16 * np.log(2), abs=1e-3)
    assert wide_info["loss"] == pytest.approx(narrow_info["loss"], rel=0.05)


@pytest.mark.slow
def test_large_corpus_with_tiny_vocabulary_does_not_diverge(make_corpus, make_settings):
    """Each word occurs over a hundred times per batch."""
    items = np.random.default_rng(0).integers(5, size=(80_000, 3)) * 6
    corpus = make_corpus((items + np.arange(80_000)[:, None] % 6).tolist())
    settings = make_settings("word2vec", mode="skipgram", epochs=5, batch_size=4096)
    assert loop.train(corpus, settings, 0).info["loss"][-1] < 3


def test_final_loss_above_initial_loss_raises(zipf_corpus, make_settings, monkeypatch):
    """The loss stays below the per-epoch limit. `learning_rate` is unset, so the hint omits it."""
    monkeypatch.setattr(Word2VecTrainer, "default_learning_rate", -0.02)
    with pytest.raises(UserError, match=r"from 11\.1 to 11\.") as error:
        loop.train(zipf_corpus, make_settings("word2vec", epochs=1), 0)
    assert "learning_rate" not in str(error.value)


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "overrides"), [*MODELS, ("fasttext", {}), ("svd", {})])
def test_basket_items_have_neighbors_in_their_group(kind, overrides, capsys):
    model = wordshapes.train(BASKETS_PATH, kind, **overrides)
    is_same_group = [b[:2] == a[:2] for a in model.words for b, _ in model.most_similar(a, 4)]
    assert len(is_same_group) == 120 and all(is_same_group)
    assert "to learn from" not in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["softmax", "nce", "nll"])
@pytest.mark.parametrize("mode", ["cbow", "skipgram"])
def test_word2box_learns_without_inverting_corners(
    corpus, make_settings, compute_topic_accuracy, mode, loss
):
    model = loop.train(corpus, make_settings("word2box", mode=mode, loss=loss, epochs=10), 0)
    assert compute_topic_accuracy(model) > 0.9
    assert np.mean(model.tensors["upper"] < model.tensors["lower"]) < 0.005


@pytest.mark.slow
def test_word2box_learns_small_corpus_in_five_epochs(gensim_data):
    """On the starter's corpus, the learning rate for the default 25 epochs would score 0.1."""
    path = gensim_data / "enwiki-latest-pages-articles1.xml-p000000010p000030302-shortened.bz2"
    model = wordshapes.train(path, "word2box", dim=12, epochs=5, tokenize={"format": "mediawiki"})
    assert wordshapes.evaluate(model, gensim_data / "wordsim353.tsv").score > 0.33


def test_default_subsampling_keeps_tokens_of_small_vocabulary():
    defaults = SubsampleSettings()
    assert (
        compute_keep_probabilities(np.array([80, 10, 5, 5, 0.1]), defaults)[1:].tolist() == [1] * 4
    )
    counts = 10**6 // np.arange(1, 20_000)
    expected = compute_keep_probabilities(counts, SubsampleSettings(threshold=1e-4))
    assert np.array_equal(compute_keep_probabilities(counts, defaults), expected)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line_count", "subsample", "message"),
    [(100, {}, "too small to learn from: 300 tokens"), (1000, {"threshold": 1e-4}, "too few")],
)
def test_small_corpus_logs_one_warning(line_count, subsample, message, capsys):
    lines = BASKETS_PATH.read_text().splitlines()[:line_count]
    wordshapes.train(lines, "word2vec", dim=12, vocab={"min_count": 1}, subsample=subsample)
    assert sum(message in line for line in capsys.readouterr().err.splitlines()) == 1


def test_fewer_negatives_do_not_lower_skipgram_initial_accumulator(make_trainer):
    trainers = [make_trainer("word2vec", mode="skipgram", epochs=4, negatives=n) for n in (5, 15)]
    assert trainers[0].initial_accumulator == trainers[1].initial_accumulator
