"""Streams of word ids on disk, written and read one block at a time.

Before the vocabulary is selected, ids are flagged: 2 * word id, plus 1 if the previous token, such
as a comma, was dropped. A phrase cannot continue across an odd id, and LINE_END is odd too.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np

from wordshapes.corpus.corpus import IDS_FILE, LINE_END, STARTS_FILE

DROPPED = -2
IDS_PER_BLOCK = 1 << 20


class IdWriter:
    """Appends ids and document offsets to two files, omitting DROPPED ids and empty lines."""

    def __init__(self, ids_file: BinaryIO, starts_file: BinaryIO) -> None:
        self.ids_file, self.starts_file = ids_file, starts_file
        self.token_count = self.line_count = self.document_count = 0
        self.is_line_start = True

    def write(self, ids: np.ndarray, starts: np.ndarray) -> None:
        """Append `ids`. `starts` holds the index in `ids` at which each document starts."""
        is_dropped = ids == DROPPED
        ids = ids[~is_dropped]
        is_line_end = np.concatenate([[self.is_line_start], ids == LINE_END])
        is_empty_line = is_line_end[1:] & is_line_end[:-1]
        ids = ids[~is_empty_line]
        for is_removed in is_dropped, is_empty_line:
            starts = starts - np.searchsorted(np.flatnonzero(is_removed), starts)
        self.ids_file.write(ids.data)
        self.starts_file.write((starts + self.token_count + self.line_count).astype(np.int64).data)

        self.is_line_start = bool(is_line_end[-1])
        token_count = int(np.count_nonzero(ids != LINE_END))
        self.token_count += token_count
        self.line_count += len(ids) - token_count
        self.document_count += len(starts)


@contextmanager
def open_id_writer(directory: Path) -> Iterator[IdWriter]:
    """Yield a writer to the files in `directory`. On exit, append the end offset."""
    with (directory / IDS_FILE).open("wb") as ids, (directory / STARTS_FILE).open("wb") as starts:
        yield (writer := IdWriter(ids, starts))
        starts.write(np.int64(writer.token_count + writer.line_count).tobytes())


def read_id_blocks(directory: Path) -> Iterator[np.ndarray]:
    """Yield the ids in `directory` in blocks of complete lines. Only a longer line is split."""
    path, offset = directory / IDS_FILE, 0
    while len(ids := np.fromfile(path, np.int32, IDS_PER_BLOCK, offset=4 * offset)):
        ids = ids[: len(ids) - np.argmax(ids[::-1] == LINE_END)]
        offset += len(ids)
        yield ids


def read_document_starts(directory: Path) -> np.ndarray:
    """Return (documents + 1,): each document's offset in the ids of `directory`, then their end."""
    return np.memmap(directory / STARTS_FILE, np.int64, mode="r")
