"""TensorBoard's projector format: a directory with vectors.tsv and metadata.tsv."""

from collections.abc import Iterable, Iterator
from itertools import zip_longest
from pathlib import Path

import numpy as np

from wordshapes.core.errors import UserError
from wordshapes.embeddings.formats.entries import Entries, build_vector_model
from wordshapes.embeddings.formats.text import format_rows, read_text_rows
from wordshapes.embeddings.settings import ImportSettings
from wordshapes.readers.archives import open_file
from wordshapes.readers.tables import Row
from wordshapes.readers.text import Decoder
from wordshapes.storage.serialization import SavedModel

_CONFIG = b"""embeddings {
  tensor_name: "words"
  tensor_path: "vectors.tsv"
  metadata_path: "metadata.tsv"
}
"""


def read_projector(settings: ImportSettings) -> SavedModel:
    """Return the vectors in the directory `settings.path`."""
    path, decoder = settings.path, Decoder(settings.encoding, errors="mark")
    with open_file(path / "metadata.tsv") as file:
        lines = [line.strip(" \n") for line in decoder.open_text(file) if line.strip(" \t\n")]
    if lines and "\t" in lines[0]:  # Only metadata with several columns has a header.
        del lines[0]
    words = [line.partition("\t")[0] for line in lines]
    with open_file(path / "vectors.tsv") as file:
        entries = _label_rows(words, read_text_rows(file, decoder), file.path)
        return build_vector_model(entries, settings)


def encode_projector(words: list[bytes], vectors: np.ndarray) -> dict[str, Iterable[bytes]]:
    """Return the content of each file for `words` and their `vectors`, by file name."""
    labels = words
    if not all(word.decode().strip() for word in words):
        # TensorBoard skips a whitespace-only line, which would misalign all later words.
        labels = [b"word\trank", *(b"%s\t%d" % (word, rank) for rank, word in enumerate(words, 1))]
    return {
        "vectors.tsv": (row + b"\n" for row in format_rows(vectors, "\t")),
        "metadata.tsv": (label + b"\n" for label in labels),
        "projector_config.pbtxt": [_CONFIG],
    }


def _label_rows(words: list[str], rows: Iterator[Row], path: Path) -> Entries:
    for word, row in zip_longest(words, rows):
        if word is None or row is None:
            raise UserError(f"{path} should have a row for each of the {len(words):,} words.")
        yield f"{path}, line {row.line}", word, row.cells
