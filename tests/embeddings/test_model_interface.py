"""Word resolution, immutability and pickling, which all methods of `Model` share."""

import copy
import operator
import pickle
import string
from pathlib import Path

import numpy as np
import pytest

import wordshapes
from wordshapes.core.errors import UserError
from wordshapes.embeddings.cosines import l2_normalize
from wordshapes.embeddings.loading import restore_model
from wordshapes.storage.serialization import SavedModel

FORMAT_1 = Path(__file__).with_name("format-1")


@pytest.fixture(params=["vectors", "boxes", "subwords"])
def saved_model(request):
    if request.param != "subwords":
        return wordshapes.load(FORMAT_1 / request.param)
    saved = SavedModel.read(FORMAT_1 / "vectors")
    info = saved.info | {"shape": "subwords", "lengths": [3, 3], "ngrams": ["<ca"]}
    return restore_model(SavedModel(info, saved.tensors | {"ngrams": saved.tensors["vectors"][:1]}))


@pytest.mark.parametrize("word", ["Apple", "apple", "APPLE", "US", "us", "The", "ＤＮＡ"])
def test_embed_and_look_up_resolve_same_row(make_vectors, word):
    model = make_vectors(["the", "us", "apple", "Apple", "US", "ＤＮＡ"])
    for texts in [word], [[word]]:
        assert model.embed(texts) == pytest.approx(l2_normalize(model.look_up([word])), abs=1e-6)


@pytest.mark.parametrize("order", ["frequency", "alphabetical", "reversed", "shuffled", "length"])
def test_unrelated_texts_have_low_cosines_in_any_vocabulary_order(make_vectors, order):
    rng = np.random.default_rng(0)
    lengths = [*rng.integers(2, 5, 100), *rng.integers(5, 10, 1900)]
    words = ["".join(rng.choice([*string.ascii_lowercase], length)) for length in lengths]
    vectors = rng.normal(size=(len(words), 64))
    vectors[:100] += 2 * rng.normal(size=64)  # Function words are similar to each other.
    rows = {
        "frequency": np.arange(len(words)),
        "alphabetical": np.argsort(words),
        "reversed": np.argsort(words)[::-1],
        "shuffled": rng.permutation(len(words)),
        "length": np.argsort(lengths, kind="stable"),
    }[order]
    model = make_vectors([words[row] for row in rows], vectors=vectors[rows])
    texts = [[*rng.choice(words[:20], 10), *rng.choice(words[100:], 10)] for _ in range(20)]
    text_vectors = model.embed(texts)
    assert (text_vectors[:10] @ text_vectors[10:].T).mean() < 0.5


def test_embed_weights_by_rank_only_in_frequency_order(make_vectors):
    words = [f"w{index}" for index in np.random.default_rng(0).permutation(100) + 100]
    words += [f"x-long-word{index}" for index in range(900)]
    weights = []
    for vocabulary in words, sorted(words):
        model = make_vectors(vocabulary, vectors=np.eye(len(words)))
        text_vectors = model.embed([[words[0], words[99]]])[0]
        weights.append([text_vectors @ model[words[index]] for index in (0, 99)])
    assert weights[0][1] / weights[0][0] == pytest.approx(10)  # the square root of the rank ratio
    assert weights[1][1] == weights[1][0]


def test_arrays_are_read_only(saved_model):
    names = [*saved_model.tables, "shapes", "counts"]
    for name in names + ["log_volumes"] * hasattr(saved_model, "log_volumes"):
        with pytest.raises(ValueError, match="read-only"):
            getattr(saved_model, name)[0] *= 2
    for name in *saved_model.tables, "counts", "words":
        with pytest.raises(AttributeError):
            setattr(saved_model, name, None)


def test_words_are_read_only_and_copies_are_mutable(model):
    words, expected = model.words, list(model)
    for mutate in (
        words.sort,
        words.reverse,
        words.pop,
        lambda: words.append("new"),
        lambda: operator.setitem(words, 0, "new"),
        lambda: operator.iadd(words, ["new"]),
    ):
        with pytest.raises(TypeError, match="read-only"):
            mutate()
    for words_copy in words[:], words.copy(), copy.copy(words):
        words_copy.sort()
    assert model.words == expected


@pytest.mark.parametrize("method", ["look_up", "knows", "composed"])
def test_word_list_methods_accept_any_iterable_of_strings(saved_model, method):
    bound_method = getattr(saved_model, method)
    words = ["Cat", "dog", "cats"] if saved_model.can_compose else ["Cat", "dog"]
    assert np.array_equal(bound_method(word for word in words), bound_method(words))
    with pytest.raises(UserError, match="list of words"):
        bound_method("cat")
    with pytest.raises(UserError, match=r"words\[1\] should be a string"):
        bound_method(["cat", None])


def test_model_pickles_after_queries(saved_model):
    expected = saved_model.most_similar("Cat")
    restored_model = pickle.loads(pickle.dumps(saved_model))
    assert restored_model.most_similar("Cat") == expected
    assert not restored_model.shapes.flags.writeable
    with pytest.raises(TypeError, match="read-only"):
        restored_model.words.sort()
