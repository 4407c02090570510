"""A bootstrap sample of a corpus: its documents, drawn with replacement."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from wordshapes.corpus.corpus import IDS_FILE, LINE_END, Corpus
from wordshapes.corpus.id_stream import IDS_PER_BLOCK, read_document_starts


def draw_bootstrap_sample(directory: Path, rng: np.random.Generator, temp_root: Path) -> Corpus:
    """Resample the corpus in `directory`, dropping unsampled words. Store ids in `temp_root`."""
    corpus, offsets = Corpus.open(directory), read_document_starts(directory / "vocab")
    nonempty_documents = np.flatnonzero(np.diff(offsets))
    sample = rng.choice(nonempty_documents, len(nonempty_documents))
    source_ends, ends = offsets[sample + 1], np.diff(offsets)[sample].cumsum()
    blocks = [slice(start, start + IDS_PER_BLOCK) for start in range(0, ends[-1], IDS_PER_BLOCK)]

    counts = np.zeros(len(corpus.words), np.int64)
    # On a full disk, `write` raises OSError, but a store to a mapped file would cause SIGBUS.
    with (ids_path := temp_root / IDS_FILE).open("wb") as file:
        for block in blocks:
            positions = np.arange(*block.indices(ends[-1]))
            documents = np.searchsorted(ends, positions, side="right")
            block_ids = corpus.ids[source_ends[documents] - (ends[documents] - positions)]
            file.write(block_ids.data)
            counts += np.bincount(block_ids[block_ids != LINE_END], minlength=len(counts))

    sampled_words = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    id_map = np.full(len(counts) + 1, LINE_END, np.int32)
    id_map[sampled_words] = np.arange(len(sampled_words))
    ids = np.memmap(ids_path, np.int32, mode="r+")
    for block in blocks:
        ids[block] = id_map[ids[block]]
    ids.flush()
    return replace(
        corpus,
        ids=np.memmap(ids_path, np.int32, mode="r"),
        words=[corpus.words[id] for id in sampled_words],
        counts=counts[sampled_words],
        keep_probabilities=corpus.keep_probabilities[sampled_words],
    )
