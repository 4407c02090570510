"""Runs the corpus stages in one call, for use without DVC."""

import os
from collections.abc import Iterable, Mapping
from itertools import tee
from pathlib import Path
from typing import Any

from wordshapes.core.errors import UserError
from wordshapes.corpus.corpus import Corpus
from wordshapes.corpus.phrases import write_phrases
from wordshapes.corpus.settings import SubsampleSettings, TokenizeSettings, VocabSettings
from wordshapes.corpus.sources import Source, coerce_texts
from wordshapes.corpus.subsample import write_subsample
from wordshapes.corpus.tokenize import write_tokens
from wordshapes.corpus.vocab import write_vocab
from wordshapes.readers.tables import is_frame


def build_corpus(
    source: Source | str | Iterable[list[str]],
    directory: Path,
    tokenize: TokenizeSettings,
    vocab: VocabSettings,
    subsample: SubsampleSettings,
) -> Corpus:
    """Build a corpus in `directory` from `source`: a path, frame, records, texts or token lists."""
    # Unlike Path.exists, os.path.exists accepts a string of any length.
    if isinstance(source, str) and not os.path.exists(source):  # noqa: PTH110
        raise UserError(
            f"there is no file or directory {source!r:.60}. If that is the text itself, "
            "pass it in a list: train([text], ...)."
        )
    if isinstance(source, Mapping):
        raise UserError("pass a list of texts, a list of records or a data frame, not a dict.")
    documents: Any = Path(source) if isinstance(source, str) else source
    if not isinstance(documents, Path) and not is_frame(documents):
        documents, lookahead = tee(documents)
        if not isinstance(next(lookahead, {}), Mapping):
            documents, tokenize = coerce_texts(documents, tokenize)
        del lookahead  # Otherwise tee would buffer every document.
    write_tokens(documents, directory / "tokens", tokenize)
    write_phrases(directory / "tokens", directory / "phrases", tokenize)
    write_vocab(directory / "tokens", directory / "phrases", directory / "vocab", vocab)
    write_subsample(directory / "vocab", directory / "subsample", subsample)
    return Corpus.open(directory)
