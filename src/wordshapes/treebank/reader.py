"""Reads and validates dependency trees in CoNLL-U and CoNLL-X files."""

import itertools
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

from conllu.parser import parse_comment_line

from wordshapes.core.errors import UserError, log_message
from wordshapes.readers.text import read_lines
from wordshapes.treebank.trees import MAX_WORDS, NO_LABEL, Sentence

Line = tuple[int, str]  # (line number, text)


class _ParseError(Exception):
    """Its arguments are a line number and a message. The caller adds the file and sentence id."""


def read_trees(path: Path, *args: Any, **options: Any) -> list[Sentence]:
    """Return the trees in `path`. The other parameters are those of `read_trees_with_lines`."""
    return [tree for tree, _ in read_trees_with_lines(path, *args, **options)]


def read_trees_with_lines(
    path: Path,
    encoding: str = "utf-8",
    source: str = "",
    first_number: int = 0,
    skip_bad: bool = False,
) -> list[tuple[Sentence, list[str]]]:
    """Return each tree in `path` with its raw lines. `skip_bad` skips invalid sentences."""
    trees, errors = [], []
    for index, (comments, rows) in enumerate(_read_blocks(path, encoding)):
        metadata = dict(pair for comment in comments for pair in parse_comment_line(comment))
        name = metadata.get("sent_id") or f"{path.name}:{index + 1}"
        try:
            sentence = _parse_sentence(rows)
        except _ParseError as error:
            errors.append(f"{path}, line {error.args[0]} (sentence {name}): {error.args[1]}")
            if not skip_bad:
                # Only an entry of `treebanks` passes `source`, and only it has `skip_bad`.
                hint = " Correct it, or set `skip_bad: true`." if source else ""
                raise UserError(errors[0] + hint) from None
            continue
        # Numbering includes skipped sentences, since it indexes externally computed vectors.
        sentence = replace(sentence, id=name, source=source, number=first_number + index)
        trees.append((sentence, [*comments, *(text for _, text in rows)]))
    if len(errors) > len(trees):
        raise UserError(f"{errors[0]} Most sentences are invalid, so none was skipped.")
    if errors:
        log_message(f"Skipped {len(errors):,} of {index + 1:,} sentences. The first: {errors[0]}")
    if not trees:
        raise UserError(f"{path} has no sentences. It should be a CoNLL-U or CoNLL-X file.")
    if 2 * sum(t.words.count("_") for t, _ in trees) > sum(len(t.words) for t, _ in trees):
        raise UserError(f"{path}: most words are `_`. Restore the text as its README describes.")
    return trees


def _read_blocks(path: Path, encoding: str) -> Iterator[tuple[list[str], list[Line]]]:
    """Yield each sentence's comments and rows. One or more blank lines separate sentences."""
    # In concatenated files, a byte-order mark can start any line.
    lines = enumerate((text.lstrip("\ufeff ") for text in read_lines(path, encoding)), 1)
    for is_nonblank, group in itertools.groupby(lines, key=lambda line: bool(line[1].strip())):
        block = list(group)
        if is_nonblank and (rows := [line for line in block if not line[1].startswith("#")]):
            yield [text for _, text in block if text.startswith("#")], rows


def _parse_sentence(rows: list[Line]) -> Sentence:
    words: list[tuple[Any, ...]] = []
    for line, text in rows:
        cells = [cell.strip(" ") for cell in text.split("\t")]
        if len(cells) != 10:
            raise _ParseError(line, f"expected 10 tab-separated columns, not {len(cells)}.")
        word_id, form, lemma, upos, xpos, feats, head, relation, deps, misc = cells
        if re.fullmatch(r"\d+[-.]\d+", word_id):  # a multiword token or an empty node
            continue
        if word_id != str(len(words) + 1):
            hint = " Put a blank line between sentences." if word_id == "1" else ""
            raise _ParseError(line, f"ID should be {len(words) + 1}, not {word_id!r}.{hint}")
        if not form:
            raise _ParseError(line, "the FORM column is empty.")
        if not head.isdecimal():
            raise _ParseError(line, f"HEAD should be a word ID, or 0 for the root, not {head!r}.")
        form = unicodedata.normalize("NFC", form)
        optional_cells = (cell or NO_LABEL for cell in (lemma, feats, deps, misc))
        words.append((line, form, int(head), relation, upos, xpos, *optional_cells))
    if not words:
        raise _ParseError(rows[0][0], "it has only ranges or empty nodes, and no words.")
    if len(words) > MAX_WORDS:
        raise _ParseError(rows[0][0], f"it has {len(words):,} words; the limit is {MAX_WORDS:,}.")
    names = "words", "heads", "relations", "upos", "xpos", "lemmas", "feats", "deps", "misc"
    lines, *columns = map(list, zip(*words, strict=True))
    fields: dict[str, Any] = dict(zip(names, columns, strict=True))
    _check_tree(fields["heads"], lines)
    return Sentence(**fields)


def _check_tree(heads: list[int], lines: list[int]) -> None:
    for head, line in zip(heads, lines, strict=True):
        if head > len(heads):
            raise _ParseError(line, f"HEAD is {head}, but the sentence has {len(heads)} words.")
    roots = [line for head, line in zip(heads, lines, strict=True) if head == 0]
    if len(roots) > 1:
        raise _ParseError(roots[1], f"a second root (HEAD 0), after line {roots[0]}.")
    try:
        TopologicalSorter({word: [head] for word, head in enumerate(heads, 1)}).prepare()
    except CycleError as error:
        word = min(error.args[1])
        raise _ParseError(lines[word - 1], f"there is a cycle through word {word}.") from None
