"""word2vec's binary format: a text header, and then each word, a space and its float32 values."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import islice

import numpy as np

from wordshapes.core.errors import UserError
from wordshapes.embeddings.formats import entries
from wordshapes.embeddings.settings import ImportSettings
from wordshapes.readers.archives import InputFile
from wordshapes.readers.text import MARK_ERRORS
from wordshapes.storage.serialization import SavedModel

MAX_WORD_BYTES = 1000


def read_binary(file: InputFile, settings: ImportSettings) -> SavedModel:
    """Return the vectors in `file`. The newline after each vector is optional."""
    return entries.build_vector_model(_read_entries(file, settings), settings)


def encode_binary(words: list[bytes], vectors: np.ndarray) -> Iterator[bytes]:
    """Yield the header, and then each of `words` with its row of `vectors`."""
    yield b"%d %d\n" % vectors.shape
    for word, vector in zip(words, vectors, strict=True):
        yield b"%s %s\n" % (word, vector.tobytes())


def _read_entries(file: InputFile, settings: ImportSettings) -> entries.Entries:
    path, stream = file
    header = entries.HEADER_PATTERN.fullmatch(stream.readline(100).decode("latin-1").strip())
    if not header:
        raise UserError(f"{path} has no header with word count and dimensions. Check `format`.")
    word_count, dim = entries.parse_header(path, header, settings.max_words)
    for word_number in range(1, word_count + 1):
        word_bytes = islice(iter(partial(stream.read, 1), b" "), MAX_WORD_BYTES + 1)
        word, values = b"".join(word_bytes).lstrip(b"\n"), stream.read(4 * dim)
        location = f"{path}, word {word_number:,} of {word_count:,}"
        if len(values) < 4 * dim or not 0 < len(word) < MAX_WORD_BYTES:
            raise UserError(f"{location}: the file is truncated, or is not word2vec's binary.")
        if word_number == 1 and re.fullmatch(rb"-?\d+\.\d[-+.e\d ]*", values.split(b"\n")[0]):
            raise UserError(f"{path} is text. Set `format: word2vec`.")
        yield location, word.decode(settings.encoding, MARK_ERRORS), np.frombuffer(values, "<f4")
    if stream.read(100).strip():
        raise UserError(f"{path} has data after its {word_count:,} words. A word contains a space.")
