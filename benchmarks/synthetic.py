"""Generated corpora, treebanks and weights, for benchmarks that run without a network."""

import string
from pathlib import Path

import numpy as np
import torch
import transformers

from wordshapes.corpus.corpus import LINE_END, Corpus
from wordshapes.corpus.settings import SubsampleSettings
from wordshapes.corpus.subsample import compute_keep_probabilities
from wordshapes.treebank.trees import Sentence

TOPIC_COUNT, LINE_LENGTH = 100, 40


def generate_corpus(token_count: int, word_count: int) -> Corpus:
    """Sample `token_count` Zipfian tokens of `word_count` words, half from each line's topic."""
    rng = np.random.default_rng(0)
    shape = token_count // LINE_LENGTH, LINE_LENGTH + 1
    ids = (word_count ** rng.random(shape)).astype(np.int32) - 1
    topics = rng.integers(TOPIC_COUNT, size=(len(ids), 1), dtype=np.int32)
    ids = np.where(rng.random(shape) < 0.5, ids - ids % TOPIC_COUNT + topics, ids)
    ids[:, :-1] = np.unique(ids[:, :-1], return_inverse=True)[1]  # Every id must occur.
    ids[:, -1] = LINE_END
    counts = np.bincount(ids[:, :-1].ravel())
    probabilities = compute_keep_probabilities(counts, SubsampleSettings())
    return Corpus(ids.ravel(), list(map(str, range(len(counts)))), counts, probabilities, {})


def generate_sentences(sentence_count: int) -> list[Sentence]:
    """Return `sentence_count` trees of letters. A letter determines its tag, relation and head."""
    rng, sentences = np.random.default_rng(0), []
    for length in rng.integers(5, 30, sentence_count):
        letters = rng.integers(26, size=length).tolist()
        heads = [0, *(max(index - letters[index] % 2, 1) for index in range(1, length))]
        relations = ["root", *(f"relation{letter % 8}" for letter in letters[1:])]
        tags = [f"tag{letter % 13}" for letter in letters]
        words = [string.ascii_lowercase[letter] for letter in letters]
        sentences.append(Sentence(words, heads, relations, tags))
    return sentences


def write_random_bert(directory: Path) -> None:
    """Write BERT-base to `directory`, with random weights and a vocabulary of single letters."""
    torch.manual_seed(0)
    transformers.BertModel(transformers.BertConfig()).save_pretrained(directory)
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *string.ascii_lowercase]
    (directory / "vocab.txt").write_text("\n".join(tokens) + "\n")
