from itertools import pairwise

import pytest

from wordshapes.corpus.build import build_corpus
from wordshapes.corpus.corpus import LINE_END, Corpus
from wordshapes.corpus.id_stream import read_document_starts
from wordshapes.corpus.settings import SubsampleSettings, TokenizeSettings, VocabSettings
from wordshapes.corpus.texts import read_document_columns


@pytest.fixture
def make_corpus(tmp_path):
    """A function that builds a corpus. A str or bytes `source` is first saved as `name`."""

    def make_corpus(source, name="text.txt", vocab=None, subsample=None, **tokenize):
        if isinstance(source, str | bytes):
            (tmp_path / name).write_bytes(source.encode() if isinstance(source, str) else source)
            source = tmp_path / name
        return build_corpus(
            source,
            tmp_path / "corpus",
            TokenizeSettings(**tokenize),
            VocabSettings(**{"min_count": 1, **(vocab or {})}),
            SubsampleSettings(**subsample or {}),
        )

    return make_corpus


@pytest.fixture
def read_tokens(make_corpus):
    """A function that builds a corpus and returns its tokens as text, with `|` for LINE_END."""

    def read_tokens(*arguments, **settings):
        corpus = make_corpus(*arguments, **settings)
        return decode_ids(corpus, corpus.ids)

    return read_tokens


@pytest.fixture
def read_documents(tmp_path):
    """A function that returns the texts and the columns of the last corpus that was built."""

    def read_documents():
        directory = tmp_path / "corpus"
        corpus, starts = Corpus.open(directory), read_document_starts(directory / "vocab")
        assert (starts[0], starts[-1]) == (0, len(corpus.ids))
        texts = [decode_ids(corpus, corpus.ids[start:end]) for start, end in pairwise(starts)]
        return texts, read_document_columns(directory).to_dicts()

    return read_documents


@pytest.fixture
def read_outputs(tmp_path):
    """A function that returns the bytes of each file of the last corpus that was built."""
    return lambda: {path: path.read_bytes() for path in (tmp_path / "corpus").glob("*/*")}


def decode_ids(corpus, ids):
    return " ".join("|" if id == LINE_END else corpus.words[id] for id in ids)
