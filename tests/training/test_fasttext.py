import numpy as np
import pytest

import wordshapes
from wordshapes.cli.queries import print_neighbors, print_similarity
from wordshapes.core.errors import UserError
from wordshapes.embeddings.subwords.ngrams import extract_ngrams
from wordshapes.evaluation.benchmark import Benchmark
from wordshapes.evaluation.model_scoring import score_model
from wordshapes.trainers.fasttext.kernel import NgramRegression
from wordshapes.training.simd import allocate_zeros

TOPICS = [["walk", "jump", "climb"], ["cook", "boil", "roast"], ["paint", "sketch", "draw"]]
SUFFIXES = ["", "s", "ed", "er", "ers"]  # "ing" is held out.


def generate_lines(topics, suffixes):
    """Return lines that each contain inflected forms of one topic's stems."""
    rng = np.random.default_rng(0)
    forms = [[stem + suffix for stem in stems for suffix in suffixes] for stems in topics]
    return [" ".join(rng.choice(forms[i % len(forms)], 8)) for i in range(600)]


def train_fasttext(lines, **overrides):
    return wordshapes.train(lines, "fasttext", dim=12, epochs=5, **overrides)


@pytest.fixture(scope="module")
def model():
    return train_fasttext(generate_lines(TOPICS, SUFFIXES))


@pytest.mark.slow
def test_ngrams_match_gensim(call_with_gensim):
    def list_ngrams(words):
        from gensim.models.fasttext_inner import compute_ngrams

        return {word: (compute_ngrams(word, 3, 6), compute_ngrams(word, 1, 2)) for word in words}

    expected = call_with_gensim(list_ngrams, ["where", "aaaa", "京都", "a"])
    for word, (long_ngrams, short_ngrams) in expected.items():
        assert sorted(extract_ngrams(word, 3, 6)) == sorted(long_ngrams)
        assert sorted([*extract_ngrams(word, 1, 2), "<", ">"]) == sorted(short_ngrams)


def test_fit_ngrams_converges_to_ridge_solution():
    rng = np.random.default_rng(0)
    has_ngram = rng.random((30, 12)) < 0.3
    has_ngram[0] = False
    weights, targets, ngrams = 1 + rng.random(30), allocate_zeros(30, 32), allocate_zeros(12, 32)
    targets[:], ngrams[:] = rng.normal(size=(30, 32)), rng.normal(size=(12, 32))
    ngrams_by_word = [np.flatnonzero(row).tolist() for row in has_ngram]
    regression = NgramRegression(ngrams_by_word, weights, 0.6, ngrams.shape)
    composed_vectors = regression.fit_ngrams(ngrams, targets, step_count=12)

    design = has_ngram / np.sqrt(has_ngram.sum(axis=1, keepdims=True).clip(min=1))
    weighted_design = design.T * weights
    expected = np.linalg.solve(
        weighted_design @ design + 0.6 * np.eye(12), weighted_design @ targets
    )
    np.testing.assert_allclose(ngrams, expected, atol=1e-4)
    np.testing.assert_allclose(composed_vectors, design @ expected, atol=1e-4)


def test_ngrams_affect_loss_from_second_epoch(make_trainer):
    trainers = [make_trainer(kind, epochs=2) for kind in ("word2vec", "fasttext")]
    for epoch in 0, 1:
        losses = [sum(chunk.loss for chunk in trainer.run_epoch(epoch)) for trainer in trainers]
        assert (losses[0] == losses[1]) == (epoch == 0)


@pytest.mark.slow
def test_torch_tensors_match_kernel_tensors(make_trainer):
    def train_tensors(use_torch):
        trainer = make_trainer("fasttext", use_torch, epochs=2, batch_size=2048)
        for epoch in 0, 1:
            list(trainer.run_epoch(epoch))
        return trainer.export_tensors()

    actual = train_tensors(use_torch=True)
    for name, expected in train_tensors(use_torch=False).items():
        np.testing.assert_allclose(actual[name], expected, atol=1e-3)


def test_unseen_word_has_neighbors_from_its_stem_topic(model, tmp_path):
    model.save(tmp_path)
    loaded_model = wordshapes.load(tmp_path)
    for stems in TOPICS:
        for word in (f"{stem}ing" for stem in stems):
            assert word not in loaded_model and np.array_equal(
                loaded_model[word.upper()], model[word]
            )
            neighbors = loaded_model.most_similar(word, 10)
            assert all(neighbor.startswith(tuple(stems)) for neighbor, _ in neighbors)
    assert loaded_model.most_similar("walking + cooking - jumping", 1)[0][0].startswith(
        tuple(TOPICS[1])
    )
    encoded_vector = wordshapes.encoder(tmp_path)(["Walking", "!"])[0]
    assert np.array_equal(encoded_vector, [model["walking"], np.zeros(12)])


@pytest.mark.parametrize("query", ["zzz", "", "walking -cooking"])
def test_query_without_known_ngrams_raises(model, query):
    assert not model.knows([query])[0]
    with pytest.raises(UserError, match="not in the vocabulary"):
        model[query]


def test_commands_log_composed_words(model, tmp_path, capsys):
    model.save(tmp_path)
    print_neighbors(tmp_path, ["walking & cook"])
    print_similarity(tmp_path, "cook", "walking")
    expected = "'walking' is not in the vocabulary. Its vector is made from its n-grams."
    assert capsys.readouterr().err.splitlines() == [expected] * 2


def test_scores_distinguish_known_from_composed_words(model):
    pairs = [["walk", "jump"], ["walk", "cook"], ["boil", "cook"], ["Walking", "Jump"], ["z", "z"]]
    word_sets = [["walk", "jumping", "jump"], ["boil & cooking", "roast"]]
    benchmarks = {
        "pairs": Benchmark("similarity", pairs, [3, 1, 3, 0, 1], in_mean=True),
        "sets": Benchmark("sets", word_sets, sections=["a", "a"]),
        "analogy": Benchmark("analogy", [["walk", "walking", "cook", "cooks"]], sections=["a"]),
    }
    scores = score_model(model, benchmarks)
    composed_vectors = [scores.items[name]["composed"] for name in benchmarks]
    assert composed_vectors == [[False, False, False, True], [False, True], [True]]
    assert (scores.metrics["coverage"], scores.metrics["coverage_known"]) == (0.8, 0.6)
    assert scores.metrics["spearman"] < scores.metrics["spearman_known"] == round(0.75**0.5, 4)
    assert scores.details["benchmarks"]["pairs"]["known"]["covered"] == 3
    result = wordshapes.weat(model, ["walk", "jumping"], ["cook", "boil"], ["climb"], ["roasting"])
    assert result.composed == ["jumping", "roasting"] and result.p == 1 / 6
    assert "known" not in result.summary


@pytest.mark.slow
def test_japanese_defaults_to_short_ngrams():
    lines = generate_lines([["寺", "僧"], ["川", "海"]], ["", "院", "道", "名"])
    model = train_fasttext(lines, tokenize={"tokenizer": "whitespace"})
    assert [model.saved.info["settings"][key] for key in ("min_n", "max_n")] == [1, 3]
    assert all(word[0] in "寺僧" for word, _ in model.most_similar("古寺", 4))


@pytest.mark.slow
def test_rare_word_sharing_only_a_suffix_keeps_its_context_neighbors():
    temple_words, verbs = ["寺", "僧", "寺院", "僧院"], [f"{stem}う" for stem in "買払使会言歌洗笑"]
    lines = generate_lines([temple_words, verbs], [""])
    lines[:16:2] = [f"{line} 祓う {line}" for line in lines[:16:2]]  # lines of `temple_words`
    model = train_fasttext(lines, tokenize={"tokenizer": "whitespace"})
    assert {word for word, _ in model.most_similar("祓う", 4)} == set(temple_words)


@pytest.mark.parametrize(("overrides", "length"), [({"max_n": 2}, 2), ({"min_n": 20}, 20)])
@pytest.mark.slow
def test_one_length_bound_adjusts_the_other(overrides, length):
    model = train_fasttext(generate_lines(TOPICS, SUFFIXES), **overrides)
    assert model.saved.info["lengths"] == [length, length] and np.isfinite(model.vectors).all()
    assert model.similarity("walk", "jump") > model.similarity("walk", "cook")


def test_min_n_above_max_n_raises():
    with pytest.raises(UserError, match="`min_n` exceeds `max_n`"):
        train_fasttext(["a b"], min_n=4, max_n=3)
