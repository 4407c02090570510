import numpy as np
import pytest

import wordshapes
from wordshapes.core.settings import parse_params
from wordshapes.embeddings.loading import restore_model
from wordshapes.storage.serialization import SavedModel
from wordshapes.study.references import find_model_reference_errors

TOPICS = [[f"t{topic}w{word}" for word in range(12)] for topic in range(10)]


@pytest.mark.slow
@pytest.mark.parametrize(
    "kind, source_dim", [("glove", 40), ("word2vec", 12), ("fasttext", 40), ("word2box", 40)]
)
def test_new_meanings_are_learned_and_pretrained_ones_kept(kind, source_dim):
    rng = np.random.default_rng(0)
    # Only the source has the relation between topics 0 and 1, 2 and 3, and so on.
    vectors = np.repeat(np.eye(5, source_dim), 24, axis=0) + rng.normal(0, 0.03, (120, source_dim))
    words = [word for topic in TOPICS for word in topic]
    words[-1] = "shifted"  # It is in topic 9 in the source, and in topic 4 in the corpus.
    info = {"shape": "vectors", "words": words}
    source = restore_model(SavedModel(info, {"vectors": vectors.astype(np.float32)}))
    topics = [*TOPICS[:4], [*TOPICS[4], "shifted"], [*TOPICS[5], "novel"], *TOPICS[6:]]
    texts = [" ".join(rng.choice(topics[i], 10)) for i in rng.integers(10, size=3000)]

    options = {"dim": 16, "epochs": 10, "subsample": {"threshold": 0}}
    model = wordshapes.train(texts, kind, init_from=source, **options)
    assert model.most_similar("shifted")[0][0] in TOPICS[4]
    assert model.most_similar("novel")[0][0] in TOPICS[5]
    margin = model.similarity("t0w0", "t1w0") - model.similarity("t0w0", "t2w0")
    assert margin > 0.1
    if kind != "word2box":  # Boxes are not shrunk toward their initial positions.
        assert margin > 0.3
        assert model.saved.info["moved_words"][0]["word"] == "shifted"


@pytest.mark.parametrize(
    "text, section, expected",
    [
        ("models: {a: {init_from: b}, b: {init_from: a}}", "models", "cycle: a -> b -> a"),
        ("{models: {a: {init_from: potoin}}, imports: {potion: {}}}", "models", "mean 'potion'"),
        ("{contrasts: {a: {model: b}}, imports: {b: {}}}", "contrasts", "corpus: this setting"),
    ],
)
def test_invalid_references_are_rejected(text, section, expected):
    [error] = find_model_reference_errors(parse_params(text), section, "a")
    assert expected in error
