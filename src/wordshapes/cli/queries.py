"""The commands that load a word model: similar, similarity, volume, plot and export."""

import json
import math
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from wordshapes.core.errors import UserError, log_message

if TYPE_CHECKING:
    from wordshapes.embeddings.boxes.model import Boxes
    from wordshapes.embeddings.model import Model

ModelDirectory = Annotated[Path, Argument(metavar="model", help="A model's directory.")]
JsonFlag = Annotated[bool, Option("--json", help="Print JSON.")]
ForceFlag = Annotated[bool, Option("--force", help="Replace an existing file.")]


def print_neighbors(
    directory: ModelDirectory,
    query: Annotated[
        list[str] | None, Argument(help="A word, or words joined by & - | or +.")
    ] = None,
    k: Annotated[int, Option("--top", "-k", min=1, help="The number of words.")] = 10,
    as_json: JsonFlag = False,
    contained: Annotated[
        bool, Option("--contained", help="List the boxes inside the query's.")
    ] = False,
    containing: Annotated[
        bool, Option("--containing", help="List the boxes that contain the query's.")
    ] = False,
    queries_path: Annotated[
        Path | None, Option("--queries", help="A table with one query per row. Prints CSV.")
    ] = None,
    encoding: Annotated[str, Option(help="The encoding of that table.")] = "utf-8",
) -> None:
    """List the words with the highest scores for a query.

    For a model with `resamples`, 7/10 means that 7 of its 10 resamples also list the word.

    Examples:
      wordshapes similar data/models/word2box river
      wordshapes similar data/models/word2box "bank & river"
      wordshapes similar data/models/word2box "rock - music" --top 20
      wordshapes similar data/models/glove "king - man + woman" --json
      wordshapes similar data/models/word2box animal --contained
      wordshapes similar data/models/word2box --queries queries.csv > answers.csv
    """
    if bool(query) == bool(queries_path):
        raise UserError("Give either a query, such as 'bank & river', or --queries FILE.")
    if (contained and containing) or (as_json and queries_path):
        options = (
            "--json and --queries" if as_json and queries_path else "--contained and --containing"
        )
        raise UserError(f"Give only one of {options}.")
    model, text = _open_model(directory), " ".join(query or ())
    boxes = _require_boxes(model, directory, "containment") if contained or containing else None
    resample_count = 0 if boxes else len(model.resamples)

    def find_answers(text: str) -> list[Any]:
        if boxes:
            find_words = boxes.find_contained if contained else boxes.find_containing
            return find_words(boxes.parse_box(text), k)
        answers = model.recurrence(text, k) if resample_count else model.most_similar(text, k)
        _log_composed_words(model, model.parse_query(text).words)
        return answers

    if queries_path:
        from wordshapes.embeddings.query_files import read_queries
        from wordshapes.storage.csv_writer import write_csv_rows

        texts = read_queries(queries_path, encoding)
        rows = _iter_answer_rows(model, texts, find_answers, bool(resample_count))
        write_csv_rows(sys.stdout, rows, line_end="\n")
        return
    if not (neighbors := find_answers(text)):
        log_message(f"{text!r}: {_explain_no_answers(model, text)}")
    if as_json:
        keys = "word", "score", "recurrence"
        records = [dict(zip(keys, _round_answer(row), strict=False)) for row in neighbors]
        print(json.dumps(records, ensure_ascii=False))
    else:
        # The word is the last column, so that wide characters cannot break the alignment.
        for word, score, *recurrence in neighbors:
            hits = f"{recurrence[0] * resample_count:3.0f}/{resample_count}  " if recurrence else ""
            print(f"{score:9.4f}  {hits}{word if word.isprintable() else repr(word)}")


def print_similarity(
    directory: ModelDirectory,
    a: Annotated[str, Argument(help="A word; for boxes, also 'bank & river'.")],
    b: Annotated[str, Argument(help="Another word.")],
    score: Annotated[
        str,
        Option(
            help="Boxes also have conditional, P(B|A), and three logs: log_conditional, "
            "published, which is log|A∩B|, and overlap, its normalized form."
        ),
    ] = "similarity",
    as_json: JsonFlag = False,
) -> None:
    """Score two words: from -1 to 1, the cosine of vectors or the correlation of boxes.

    A model with `resamples` also gives a 95% interval.

    Examples:
      wordshapes similarity data/models/glove cat dog
      wordshapes similarity data/models/word2box dog animal --score conditional
    """
    model = _open_model(directory)
    first, second = _parse_operands(model, [a, b])
    value, is_log = model.similarity(first, second, score), score in model.log_scores
    bounds = model.interval(first, second, score) if model.resamples else None
    _log_composed_words(model, [a, b])
    if as_json:
        record = {"a": a, "b": b, "score": _round_for_json(value), "is_log": is_log}
        interval = {"interval": list(map(_round_for_json, bounds))} if bounds else {}
        print(json.dumps(record | interval, ensure_ascii=False))
    else:
        suffix = " (95% interval {} to {})".format(*map(_format_score, bounds)) if bounds else ""
        print(_format_score(value) + suffix)
        if is_log:  # Goes to stderr, so that stdout stays machine-readable.
            log_message(f"({score} is a natural log)")


def print_volumes(
    directory: ModelDirectory,
    words: Annotated[list[str], Argument(help="One or more words.")],
    as_json: JsonFlag = False,
) -> None:
    """Print the natural log of the volume of each word's box, and the word's count.

    Volume reflects a word's frequency, and how often the text names it as a class.

    Examples:
      wordshapes volume data/models/word2box animal dog "animal & dog"
    """
    model = _require_boxes(_open_model(directory), directory, "a volume")
    records: list[dict[str, Any]] = []
    for text, operand in zip(words, _parse_operands(model, words), strict=True):
        log_volume, count = round(model.log_volume(operand), 4), None
        if isinstance(operand, str) and model.counts is not None:
            count = model.counts[model.vocabulary.get_rows([operand])].item()
        log_value = log_volume if math.isfinite(log_volume) else None
        records.append({"word": text, "log_volume": log_value, "count": count})
    if as_json:
        print(json.dumps(records, ensure_ascii=False))
    else:
        print("log volume      count  word")
        for word, log_value, count in map(dict.values, records):
            volume_text = "empty" if log_value is None else f"{log_value:.4f}"
            print(f"{volume_text:>10} {'-' if count is None else count:>10}  {word}")


def plot_words(
    directory: ModelDirectory,
    words: Annotated[list[str], Argument(help="The words to plot.")],
    path: Annotated[Path, Option("--out", "-o", help="A .png, .pdf or .svg file.")] = Path(
        "words.png"
    ),
    k: Annotated[int, Option("--neighbours", "-k", min=0, help="Neighbors to add per word.")] = 0,
    force: ForceFlag = False,
) -> None:
    """Plot words in two dimensions: vectors as points, and boxes as rectangles.

    Examples:
      wordshapes plot data/models/word2box animal dog music river --out boxes.pdf
      wordshapes plot data/models/word2box "bank & river" money
      wordshapes plot data/models/glove music river --neighbours 8
    """
    from wordshapes.embeddings.drawing import render_figure
    from wordshapes.storage.user_files import write_user_files

    if (format := path.suffix.lower().lstrip(".")) not in ("png", "pdf", "svg"):
        raise UserError(f"{path} should end in .png, .pdf or .svg.")
    model = _open_model(directory)
    figure = model.plot(_parse_operands(model, words), k)
    write_user_files({path: [render_figure(figure, format)]}, force)
    print(f"Wrote {path}")


def export_vectors(
    directory: ModelDirectory,
    output: Annotated[Path, Argument(help="The file, or for some formats the directory.")],
    format: Annotated[
        Literal["word2vec", "word2vec-binary", "glove", "projector", "sentence-transformers"]
        | None,
        Option(help="By default word2vec-binary for a name with .bin, and else word2vec."),
    ] = None,
    boxes: Annotated[
        Literal["centres", "corners"] | None,
        Option(help="The vector to export for a box: its center, or its concatenated corners."),
    ] = None,
    underscores: Annotated[bool, Option("--underscores", help="Replace spaces with _.")] = False,
    force: ForceFlag = False,
) -> None:
    """Write a model's vectors for gensim, TensorBoard and other tools.

    Examples:
      wordshapes export data/models/glove vectors.txt --format glove
      wordshapes export data/models/glove vectors.bin
      wordshapes export data/models/fasttext vectors.vec
      wordshapes export data/models/word2box projector --format projector --boxes centres
    """
    from wordshapes.embeddings.exporting import export_model

    model = _open_model(directory)
    export_model(model, output, format, boxes=boxes, underscores=underscores, force=force)


def _open_model(directory: Path) -> Model:
    from wordshapes.embeddings.loading import load_model
    from wordshapes.study.staleness import warn_if_stale

    warn_if_stale(directory)
    return load_model(directory)


def _require_boxes(model: Model, directory: Path, feature: str) -> Boxes:
    from wordshapes.embeddings.boxes.model import Boxes

    if not isinstance(model, Boxes):
        raise UserError(
            f"{directory} holds {model.saved.info['shape']}. Only boxes have {feature}."
        )
    return model


def _parse_operands(model: Model, texts: list[str]) -> list[Any]:
    """Return `texts`, with each one such as "a & b" as a box if `model` has boxes."""
    from wordshapes.embeddings.boxes.model import Boxes

    return list(map(model.parse_box, texts)) if isinstance(model, Boxes) else texts


def _iter_answer_rows(
    model: Model, texts: list[str], find_answers: Callable[[str], list[Any]], has_recurrence: bool
) -> Iterator[list[Any]]:
    """Yield a header and a row per answer. A query with no answers has one row, with the reason."""
    columns = ["rank", "word", "score", *["recurrence"] * has_recurrence]
    yield ["query", *columns, "note"]
    for text in texts:
        try:
            answers = find_answers(text)
            note = "" if answers else _explain_no_answers(model, text)
        except UserError as error:
            answers, note = [], str(error)
        if note:
            log_message(f"warning: {text!r}: {note}")
            yield [text, *[""] * len(columns), note]
        for rank, answer in enumerate(answers, 1):
            yield [text, rank, *_round_answer(answer), ""]


def _explain_no_answers(model: Model, text: str) -> str:
    import numpy as np

    query = model.parse_query(text)
    is_empty = "&" in query.operators and not np.isfinite(model.score_query(query)).any()
    return "The intersection is empty." if is_empty else "No word matches."


def _round_answer(answer: tuple[Any, ...]) -> list[Any]:
    word, *values = answer
    return [word, *(round(value, 6) for value in values)]


def _log_composed_words(model: Model, words: list[str]) -> None:
    """Log the out-of-vocabulary `words`, since a typo also gets a composed vector."""
    for word in model.composed(words):
        log_message(f"{word!r} is not in the vocabulary. Its vector is made from its n-grams.")


def _round_for_json(value: float) -> float | None:
    return float(f"{value:.7g}") if math.isfinite(value) else None


def _format_score(value: float) -> str:
    return f"{value:.3e}" if 0 < value < 0.001 else f"{value:.4f}"
