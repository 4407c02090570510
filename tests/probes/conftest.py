import h5py
import numpy as np
import pytest

from wordshapes.encoders.extraction import extract_states
from wordshapes.encoders.settings import EncoderSettings
from wordshapes.treebank.trees import Sentence

WIDTH = 24


def generate_sentence(rng, source, index):
    """Return a random tree of 1 to 12 words, and vectors whose squared distances match it."""
    length = rng.integers(1, 13)
    order = rng.permutation(length)
    heads, vectors = np.zeros(length, int), np.zeros((length, WIDTH))
    for step, word_index in enumerate(order[1:], 1):
        head = order[rng.integers(step)]
        heads[word_index], vectors[word_index] = head + 1, vectors[head] + np.eye(WIDTH)[word_index]
    words = [f"w{word_index}" for word_index in rng.integers(30, size=length)]
    relations = ["obj:sub" if head % 2 else "nmod" for head in heads]
    tags = ["X"] * length
    sentence_id = f"{source}-{index}"
    return Sentence(
        words, heads.tolist(), relations, tags, tags, sentence_id, source, index
    ), vectors


@pytest.fixture(scope="session")
def build_states(tmp_path_factory):
    """A factory of states. Layer 0 is random, and half of layer 1's dimensions encode the tree."""

    def build_states(seed=0, scale=1.0, layers=None):
        directory = tmp_path_factory.mktemp("vectors")
        rng = np.random.default_rng(seed)
        rotation, _ = np.linalg.qr(np.random.default_rng(0).normal(size=(WIDTH, WIDTH)))
        treebank = {}
        for split, sentence_count in {"train": 300, "dev": 40, "test": 40}.items():
            treebank[split] = []
            with h5py.File(directory / f"{split}.hdf5", "w") as file:
                for index in range(sentence_count):
                    sentence, vectors = generate_sentence(rng, split, index)
                    noise = rng.normal(0, 0.5, vectors.shape)
                    vectors[:, 12:] = noise[:, 12:]
                    tag_logits = vectors[:, :6].sum(1) - vectors[:, 6:12].sum(1) + noise[:, 12] / 2
                    sentence.upos[:] = np.where(tag_logits > 0, "NOUN", "VERB").tolist()
                    file[str(index)] = np.stack([noise, vectors @ rotation]) * scale
                    treebank[split].append(sentence)
        settings = EncoderSettings(kind="hdf5", path=directory, treebank="", layers=layers)
        return extract_states(settings, treebank, tmp_path_factory.mktemp("states"))

    return build_states


@pytest.fixture(scope="session")
def states(build_states):
    return build_states()
