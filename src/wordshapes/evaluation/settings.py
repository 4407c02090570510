"""One entry of `benchmarks` in params.yaml."""

from pathlib import Path
from typing import Self

from pydantic import model_validator

from wordshapes.core.settings import Settings
from wordshapes.evaluation.benchmark import Kind
from wordshapes.readers.text import Encoding


class BenchmarkSettings(Settings):
    kind: Kind
    """Rated pairs of words (`similarity`, or `entailment` where the first is a type of the
    second), true or false pairs (`hypernymy`, or `direction` for the true ones), `analogy`
    questions, `sets` (queries with their correct answers), or `weat` (the four word lists of an
    association test)."""

    path: Path
    """The file. It may be compressed with gzip, bzip2 or xz."""

    encoding: Encoding = "utf-8"
    """The file's text encoding."""

    score_column: int | str | None = None
    """The column of ratings or labels, by its heading or its 1-based number. Required only if the
    column is ambiguous."""

    word_columns: tuple[int | str, int | str] | None = None
    """The two columns of words, by heading or 1-based number. Required only if they are
    ambiguous."""

    fold: str | int | None = None
    """Read only the pairs with this value, such as `test`, in a column headed `fold` or `split`."""

    in_mean: bool = True
    """Whether a similarity set counts towards the `spearman` and `coverage` metrics."""

    tuned_on: bool = False
    """Marks the results as coming from a set on which settings were tuned."""

    note: str = ""
    """A comment shown with the results, such as who labeled the set."""

    @model_validator(mode="after")
    def _check_fold(self) -> Self:
        if self.fold is not None and self.kind in ("analogy", "sets", "weat"):
            raise ValueError(f"`fold` applies only to word pairs, not to `kind: {self.kind}`.")
        return self
