"""Reads and stores a treebank's train, dev and test splits, and samples any that is missing."""

import itertools
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from wordshapes.core.errors import UserError
from wordshapes.readers.archives import strip_compression_suffix
from wordshapes.storage.files import read_json, write_json
from wordshapes.treebank.reader import read_trees
from wordshapes.treebank.settings import TreebankSettings
from wordshapes.treebank.trees import Sentence

SPLITS = ("train", "dev", "test")
Treebank = dict[str, list[Sentence]]

_SPLIT_PATTERNS = {
    "train": "train(ing)?",
    "dev": "dev(el(opment)?)?|val(id(ation)?)?",
    "test": "test(ing)?",
}
_SUFFIXES = (".conllu", ".conllx", ".conll")


def read_treebank(settings: TreebankSettings) -> Treebank:
    """Return the sentences of each split of the treebank at `settings.path`."""
    by_source: Treebank = {}
    for source, paths in group_files_by_split(settings.path, _SUFFIXES).items():
        sentences = by_source[source] = []
        for path in paths:
            offset = sentences[-1].number + 1 if sentences else 0
            sentences += read_trees(path, settings.encoding, source, offset, settings.skip_bad)
    for split_a, split_b in itertools.combinations(by_source, 2):
        if [s.words for s in by_source[split_a]] == [s.words for s in by_source[split_b]]:
            raise UserError(
                f"{settings.path}: the {split_a} and {split_b} files contain the same sentences. "
                "Delete one, and its split will be sampled from the other sentences."
            )
    treebank = _fill_missing_splits(by_source, settings)
    return {split: _deduplicate_ids(treebank[split]) for split in SPLITS}


def group_files_by_split(path: Path, suffixes: tuple[str, ...]) -> dict[str, list[Path]]:
    """Group the files in `path` by the split in their names, or under "all" if none has one."""
    if not path.is_dir():
        return {"all": [path]}
    files = [
        file
        for file in sorted(path.iterdir())
        if file.name[0] != "." and strip_compression_suffix(file.name.lower()).endswith(suffixes)
    ]
    if not files:
        raise UserError(f"{path} contains no file whose name ends in {' or '.join(suffixes)}.")
    splits_by_file = {file: _find_split_names(file.name) for file in files}
    if len(files) == 1 or not any(splits_by_file.values()):
        return {"all": files}
    by_split: dict[str, list[Path]] = {}
    for file, splits in splits_by_file.items():
        if len(splits) != 1:
            raise UserError(
                f"{file}: its split is ambiguous. Put one of train, dev and test in its name, "
                "or move it out of the directory."
            )
        by_split.setdefault(splits[0], []).append(file)
    return by_split


def _find_split_names(file_name: str) -> list[str]:
    parts = re.findall("[a-z]+", file_name.lower())
    return [s for s in SPLITS if any(re.fullmatch(_SPLIT_PATTERNS[s], part) for part in parts)]


def _fill_missing_splits(by_source: Treebank, settings: TreebankSettings) -> Treebank:
    """Sample the missing splits from the first available source of all, train, dev and test."""
    pool_source = next(source for source in ("all", *SPLITS) if source in by_source)
    treebank = {split: sentences for split, sentences in by_source.items() if split != pool_source}
    pool = by_source[pool_source]
    missing_splits = [split for split in ("test", "dev") if split not in treebank]
    size = max(1, int(len(pool) * settings.held_out))
    if len(pool) <= size * len(missing_splits):
        raise UserError(f"{settings.path}: {len(pool)} sentences are too few for three splits.")
    order = np.random.default_rng(settings.split_seed).permutation(len(pool))
    parts = np.split(order, [size * (k + 1) for k in range(len(missing_splits))])
    for split, part in zip([*missing_splits, "train"], parts, strict=True):
        treebank[split] = [pool[index] for index in sorted(part)]
    return treebank


def _deduplicate_ids(sentences: list[Sentence]) -> list[Sentence]:
    """Make ids unique: comparisons match sentences by id, and concatenated files repeat them."""
    counts = Counter(sentence.id for sentence in sentences)
    return [replace(s, id=f"{s.id}~{s.number + 1}") if counts[s.id] > 1 else s for s in sentences]


def format_split_sizes(treebank: Treebank) -> str:
    """Return the size of each split of `treebank`, and its source if it was sampled."""
    return ", ".join(
        f"{len(sentences):,} {split} sentences"
        + ("" if (source := sentences[0].source) == split else f" (drawn from {source})")
        for split, sentences in treebank.items()
    )


def write_treebank(treebank: Treebank, directory: Path) -> None:
    """Write each split of `treebank` to `directory` as JSON."""
    for split, sentences in treebank.items():
        write_json(directory / f"{split}.json", [vars(s) for s in sentences], indent=None)


def load_split(directory: Path, split: str) -> list[Sentence]:
    """Return the sentences of `split` that `write_treebank` wrote to `directory`."""
    return [Sentence(**fields) for fields in read_json(directory / f"{split}.json")]
