"""The command that parses sentences with a probe."""

import io
import sys
from collections.abc import Iterator
from dataclasses import replace
from itertools import batched
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from wordshapes.core.errors import UserError

_BATCH_SIZE = 2000  # sentences


def parse_sentences(
    directory: Annotated[Path, Argument(metavar="probe", help="A probe's directory.")],
    sentence: Annotated[
        list[str] | None, Argument(help="By default, one sentence per line of standard input.")
    ] = None,
    format: Annotated[
        Literal["outline", "conllu", "svg", "tikz", "json"],
        Option("--format", "-f", help="The output format."),
    ] = "outline",
    tree_kind: Annotated[
        Literal["head", "structural", "depprobe"],
        Option("--tree", help="The head probe's tree, the distance probe's, or DepProbe's."),
    ] = "head",
    as_json: Annotated[bool, Option("--json", help="Print JSON, one sentence per line.")] = False,
    tokenized: Annotated[bool, Option("--tokenized", help="Split at spaces only.")] = False,
    gold_path: Annotated[
        Path | None, Option("--gold", help="Parse a CoNLL-U file, and also draw its gold trees.")
    ] = None,
    output_directory: Annotated[
        Path | None,
        Option("--out", help="A directory for CoNLL-U, SVG, TikZ, heat maps and depth plots."),
    ] = None,
    force: Annotated[bool, Option("--force", help="Let --out replace existing files.")] = False,
) -> None:
    """Parse sentences with a trained probe.

    Examples:
      wordshapes parse data/probes/bert "The chef who ran to the store was out of food."
      wordshapes parse data/probes/bert --format conllu < sentences.txt
      wordshapes parse data/probes/bert --gold data/samples/treebank/test.conllu --out trees
    """
    if gold_path and sentence:
        raise UserError("Pass a sentence or --gold, not both.")
    if not (gold_path or sentence) and sys.stdin.isatty():
        print("Type one sentence per line, and Ctrl-D to end.", file=sys.stderr)

    from wordshapes.probes.parser import load_probe
    from wordshapes.study.staleness import warn_if_stale
    from wordshapes.treebank.reader import read_trees_with_lines

    warn_if_stale(directory)
    probe = load_probe(directory)
    prepare_line = str.split if tokenized else str.strip
    if gold_path:
        gold_records = read_trees_with_lines(gold_path)
        predicted_trees = probe.parse_all([gold.words for gold, _ in gold_records], tree_kind)
        trees = (
            tree.with_gold(*gold) for tree, gold in zip(predicted_trees, gold_records, strict=True)
        )
    elif not sentence and sys.stdin.seekable() and not sys.stdin.isatty():  # stdin is a file
        batches = batched(map(prepare_line, _read_stdin_lines()), _BATCH_SIZE, strict=False)
        trees = (tree for batch in batches for tree in probe.parse_all(batch, tree_kind))
    else:  # Unbatched, so that a terminal or a pipe gets each result immediately.
        lines = [" ".join(sentence)] if sentence else _read_stdin_lines()
        trees = (probe.parse(prepare_line(line), tree_kind) for line in lines)
    for sentence_id, tree in enumerate(trees, 1):
        tree = replace(tree, sentence_id=sentence_id)
        print(getattr(tree, "json" if as_json else format)(), end="", flush=True)
        if output_directory:
            tree.write(output_directory, str(sentence_id), force)


def _read_stdin_lines() -> Iterator[str]:
    try:
        yield from filter(str.strip, io.TextIOWrapper(sys.stdin.buffer, "utf-8-sig"))
    except UnicodeDecodeError:
        raise UserError("Standard input is not UTF-8 text. Convert it with iconv.") from None
