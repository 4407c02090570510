"""fastText's binary format. Its table is memory-mapped, since it can take gigabytes."""

import io
import struct
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from wordshapes.compute import spill
from wordshapes.core.errors import UserError
from wordshapes.embeddings.formats.entries import MAX_DIM, collect_vectors
from wordshapes.embeddings.settings import ImportSettings
from wordshapes.embeddings.subwords.ngrams import hash_ngrams
from wordshapes.readers.archives import InputFile
from wordshapes.readers.text import MARK_ERRORS
from wordshapes.storage.serialization import SavedModel

_MAGIC = struct.pack("<i", 793712314)
_MAX_VERSION = 12
_EOS_TOKEN = "</s>"  # has no n-grams
_SUPERVISED_MODEL = 3
_MAX_WORD_BYTES = 100_000
_BLOCK_ROWS = 10_000


def is_fasttext(file: InputFile) -> bool:
    """Return whether the first bytes of `file` are those of fastText's binary format."""
    prefix = file.stream.peek(8)[:8]
    # Unversioned files start with two small int32 values, where word2vec's have a text header.
    is_unversioned = ".bin" in file.path.suffixes and prefix[2:4] + prefix[6:] == bytes(4)
    return prefix[:4] == _MAGIC or is_unversioned


def read_fasttext(file: InputFile, settings: ImportSettings) -> SavedModel:
    """Return the word vectors and counts in `file`, and its n-gram vectors if it has any."""
    reader = _BinaryReader(file)
    version = reader.read_version()
    dim, *_, model_type, bucket_count, min_n, max_n, _, _ = reader.read_struct("12id")
    entry_count, word_count, _, _ = reader.read_struct("3iq")
    [pruned_count] = reader.read_struct("q") if version else [0]
    if not (0 < dim <= MAX_DIM and 0 <= word_count <= entry_count and bucket_count >= 0):
        raise reader.make_error()
    encoded_words, counts = reader.read_dictionary(entry_count)  # Class labels follow the words.
    if pruned_count > 0 or (version and reader.read_struct("?")[0]):
        raise UserError(f"{file.path} is a quantized model (.ftz). Import its .bin or .vec file.")
    if reader.read_struct("2q") != (word_count + bucket_count, dim):
        raise reader.make_error()
    table = reader.read_matrix(word_count + bucket_count, dim)

    encoded_words = encoded_words[:word_count][: settings.max_words]
    words = [word.decode(settings.encoding, MARK_ERRORS) for word in encoded_words]
    is_v11_classifier = version == 11 and model_type == _SUPERVISED_MODEL
    has_ngrams = bucket_count and min_n <= max_n > 0 and not is_v11_classifier
    ngrams = table[word_count:]
    vectors = _compose_vectors(words, table, ngrams, min_n, max_n) if has_ngrams else iter(table)
    locations = (f"{file.path}, word {i + 1:,} of {word_count:,}" for i in range(word_count))
    indices, word_vectors = collect_vectors(zip(locations, words, vectors, strict=False), settings)
    info: dict[str, Any] = {"shape": "vectors", "words": list(indices)}
    tensors = {"vectors": word_vectors, "counts": np.array(counts)[list(indices.values())]}
    if has_ngrams:
        info |= {"shape": "subwords", "lengths": [min_n, max_n], "ngrams": None}
        tensors["ngrams"] = ngrams
    return SavedModel(info, tensors)


class _BinaryReader:
    def __init__(self, file: InputFile) -> None:
        self.path, self.stream = file

    def make_error(self) -> UserError:
        return UserError(f"{self.path} is truncated, or is not fastText's binary.")

    def read_bytes(self, size: int) -> bytes:
        if len(content := self.stream.read(size)) < size:
            raise self.make_error()
        return content

    def read_struct(self, format: str) -> tuple[Any, ...]:
        return struct.unpack(f"<{format}", self.read_bytes(struct.calcsize(f"<{format}")))

    def read_version(self) -> int:
        """Return the format version, or 0 for an unversioned file."""
        if self.read_bytes(4) != _MAGIC:
            self.stream.seek(0)
            return 0
        if (version := self.read_struct("i")[0]) > _MAX_VERSION:
            raise UserError(f"{self.path} has the unsupported fastText format version {version}.")
        return version

    def read_dictionary(self, entry_count: int) -> tuple[list[bytes], list[int]]:
        words, counts = [], []
        for _ in range(entry_count):
            word_bytes = iter(partial(self.stream.read, 1), b"\0")
            words.append(b"".join(islice(word_bytes, _MAX_WORD_BYTES)))
            count, entry_type = self.read_struct("qB")
            if entry_type > 1:  # 0 is a word, and 1 is a label.
                raise self.make_error()
            counts.append(count)
        return words, counts

    def read_matrix(self, row_count: int, dim: int) -> np.ndarray:
        if type(self.stream) is io.BufferedReader:  # neither compressed nor in an archive
            offset = self.stream.tell()
            if self.path.stat().st_size < offset + 4 * row_count * dim:
                raise self.make_error()
            return np.asarray(np.memmap(self.stream, "<f4", "r", offset, (row_count, dim)))
        starts = range(0, row_count, _BLOCK_ROWS)
        sizes = (4 * dim * min(_BLOCK_ROWS, row_count - start) for start in starts)
        blocks = (np.frombuffer(self.read_bytes(size), "<f4") for size in sizes)
        return spill.concatenate_arrays(blocks, np.dtype("<f4"), None).reshape(row_count, dim)


def _compose_vectors(
    words: list[str], table: np.ndarray, ngrams: np.ndarray, min_n: int, max_n: int
) -> Iterator[np.ndarray]:
    """Yield, for each of `words`, the mean of its row of `table` and its rows of `ngrams`."""
    for start in range(0, len(words), _BLOCK_ROWS):
        block = words[start : start + _BLOCK_ROWS]
        for row, buckets in enumerate(hash_ngrams(block, min_n, max_n, len(ngrams)), start):
            buckets = buckets[:0] if words[row] == _EOS_TOKEN else buckets
            # The mapped table is usually unaligned, so `take` would copy all of it on each call.
            yield (table[row] + ngrams[buckets].sum(axis=0)) / (1 + len(buckets))
