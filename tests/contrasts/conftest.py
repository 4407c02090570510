import numpy as np
import pytest

import wordshapes

TOPICS = [[f"t{topic}w{word}" for word in range(12)] for topic in range(10)]


def generate_document(rng, line_count=12, moved_words=(), first_topic_weight=1):
    """Return `line_count` lines of one topic each, with `moved_words` in the next topic."""
    topics = [
        [word for word in topic if word not in moved_words]
        + [word for word in previous_topic if word in moved_words]
        for topic, previous_topic in zip(TOPICS, TOPICS[-1:] + TOPICS[:-1], strict=True)
    ]
    topics += topics[:1] * (first_topic_weight - 1)
    line_topics = (topics[index] for index in rng.integers(len(topics), size=line_count))
    return "\n".join(" ".join(rng.choice(topic, 10)) for topic in line_topics)


@pytest.fixture(scope="session")
def document_factory():
    return generate_document


@pytest.fixture(scope="session")
def texts():
    rng = np.random.default_rng(0)
    return [generate_document(rng) for _ in range(120)]


@pytest.fixture(scope="session")
def model(texts):
    return wordshapes.train(texts, "svd", dim=16)
