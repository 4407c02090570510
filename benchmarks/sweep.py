"""Checks that the default learning rates converge for any epochs, dim and corpus size.

    python -m benchmarks.sweep TEXT [MODEL...] [--full]

TEXT is a text file of at least a million words. The sweep fails if a run diverges, or ends above
its initial loss. Without `--full` it covers every value of each axis, and the extreme combinations.
"""

from collections.abc import Iterable
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import numpy as np
import typer

from benchmarks.timing import print_heading, print_row
from wordshapes.core.errors import UserError
from wordshapes.corpus.build import build_corpus
from wordshapes.corpus.corpus import Corpus
from wordshapes.corpus.settings import SubsampleSettings, TokenizeSettings, VocabSettings
from wordshapes.training import loop
from wordshapes.training.registry import parse_model_settings

MODELS = {
    "cbow": {"kind": "word2vec"},
    "skipgram": {"kind": "word2vec", "mode": "skipgram"},
    "fasttext": {"kind": "fasttext"},
    "box-cbow": {"kind": "word2box"},
    "box-skipgram": {"kind": "word2box", "mode": "skipgram"},
    "glove": {"kind": "glove"},
    "svd": {"kind": "svd"},
}
TOKEN_COUNTS = 20_000, 100_000, 300_000, 1_000_000
EPOCHS = 1, 2, 3, 5, 10, None
DIMS = 8, 64, 300, 1024
GridPoint = tuple[int, int | None, int]
DEFAULT_GRID: list[GridPoint] = [
    *product(TOKEN_COUNTS[:1], EPOCHS, DIMS),
    *product(TOKEN_COUNTS[1:2], EPOCHS, DIMS[:2]),
    *product(TOKEN_COUNTS[1:2], (1, 5), DIMS[2:]),
    *product(TOKEN_COUNTS[2:], (1, 3, 5), DIMS[1:2]),
    (300_000, 2, 1024),
    (1_000_000, 10, 8),
]


def build_prefix_corpus(text_path: Path, token_count: int, directory: Path) -> Corpus:
    """Return a corpus in `directory` of about the first `token_count` tokens of `text_path`."""
    lines = text_path.read_text("utf-8").split("\n")
    line_count = np.searchsorted(np.cumsum([len(line.split()) for line in lines]), token_count) + 1
    settings = TokenizeSettings(), VocabSettings(), SubsampleSettings()
    return build_corpus(lines[:line_count], directory, *settings)


def run_trial(corpus: Corpus, model: str, epochs: int | None, dim: int) -> tuple[bool, str]:
    """Train `model` on `corpus`. Return whether the loss decreased, and the losses or the error."""
    values = {**MODELS[model], "corpus": "", "dim": dim} | ({"epochs": epochs} if epochs else {})
    try:
        info = loop.train(corpus, parse_model_settings(values), seed=0).info
    except UserError as error:
        return False, str(error)
    initial_loss, final_loss = info["untrained_loss"], info["trained_loss"]
    return (
        final_loss < initial_loss,
        f"{initial_loss:.4g} to {final_loss:.4g} ({info['loss'][-1]:.4g} in the last epoch)",
    )


def run_sweep(text_path: Path, models: list[str], grid: Iterable[GridPoint]) -> int:
    """Print a row for each of `models` at each point of `grid`, and return the failure count."""
    print_heading("Sweep", "Model", "Tokens", "Epochs", "Dim", "Loss", "Verdict")
    # An SVD has no epochs.
    runs = [(m, t, None if m == "svd" else e, d) for (t, e, d), m in product(grid, models)]
    failure_count = 0
    with TemporaryDirectory() as directory:
        corpora = {
            size: build_prefix_corpus(text_path, size, Path(directory, str(size)))
            for size in TOKEN_COUNTS
        }
        for model, token_count, epochs, dim in dict.fromkeys(runs):
            has_passed, losses = run_trial(corpora[token_count], model, epochs, dim)
            print_row(
                model,
                token_count,
                epochs or "default",
                dim,
                losses,
                "ok" if has_passed else "FAILED",
            )
            failure_count += not has_passed
    return failure_count


def main(
    text: Path,
    models: Annotated[list[str] | None, typer.Argument(help=", ".join(MODELS))] = None,
    full: Annotated[bool, typer.Option(help="Every combination. It takes hours.")] = False,
) -> None:
    if unknown_models := set(models or ()) - set(MODELS):
        raise typer.BadParameter(f"{min(unknown_models)} is not one of {', '.join(MODELS)}.")
    grid = product(TOKEN_COUNTS, EPOCHS, DIMS) if full else DEFAULT_GRID
    if failure_count := run_sweep(text, models or list(MODELS), grid):
        raise SystemExit(f"{failure_count} runs failed.")


if __name__ == "__main__":
    main.__doc__ = __doc__
    typer.run(main)
