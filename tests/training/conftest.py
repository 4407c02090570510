import numpy as np
import pytest

from wordshapes.corpus.corpus import LINE_END, Corpus
from wordshapes.training.registry import TRAINERS, parse_model_settings
from wordshapes.training.trainer import TrainerOptions

TOPIC_COUNT, WORD_COUNT = 4, 200


@pytest.fixture(scope="session")
def make_corpus():
    def make_corpus(lines, keep_probability=1.0):
        """Build a corpus from `lines` of word ids, which must be contiguous from 0."""
        ids = np.array([word for line in lines for word in [*line, LINE_END]], np.int32)
        counts = np.bincount(ids[ids != LINE_END])
        words = [f"w{word}" for word in range(len(counts))]
        return Corpus(ids, words, counts, np.full(len(counts), keep_probability, np.float32), {})

    return make_corpus


@pytest.fixture(scope="session")
def corpus(make_corpus):
    """Lines of 1 to 30 words, each from one topic. Word w has topic w % TOPIC_COUNT."""
    rng = np.random.default_rng(0)
    lines = [
        rng.integers(WORD_COUNT // TOPIC_COUNT, size=length) * TOPIC_COUNT + length % TOPIC_COUNT
        for length in rng.integers(1, 31, 1200)
    ]
    return make_corpus(lines, keep_probability=0.8)


@pytest.fixture(scope="session")
def make_settings():
    # 12 dimensions leave padding in each row, and let the tests share one compiled width.
    defaults = {"corpus": "", "dim": 12}
    return lambda kind, **overrides: parse_model_settings({"kind": kind} | defaults | overrides)


@pytest.fixture(scope="session")
def make_trainer(corpus, make_settings):
    def make_trainer(kind, use_torch=False, **overrides):
        options = TrainerOptions(seed=0, device="cpu:0" if use_torch else "cpu")
        return TRAINERS.load_class(kind)(corpus, make_settings(kind, **overrides), options)

    return make_trainer


@pytest.fixture(scope="session")
def compute_topic_accuracy():
    def compute_topic_accuracy(saved_model):
        """Return the fraction of words whose nearest neighbor has their topic. Chance is 0.25."""
        from wordshapes.embeddings.loading import restore_model

        model = restore_model(saved_model)
        neighbors = np.array([int(model.most_similar(word, 1)[0][0][1:]) for word in model.words])
        return np.mean(neighbors % TOPIC_COUNT == np.arange(WORD_COUNT) % TOPIC_COUNT)

    return compute_topic_accuracy
