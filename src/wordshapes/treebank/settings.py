"""An entry of `treebanks` in params.yaml."""

from pathlib import Path

from pydantic import Field, NonNegativeInt

from wordshapes.core.settings import Settings
from wordshapes.readers.text import Encoding


class TreebankSettings(Settings):
    """Dependency trees in CoNLL-U or CoNLL-X."""

    path: Path
    """A directory whose files have `train`, `dev` or `test` in their names, or one file."""
    encoding: Encoding = "utf-8"
    """The files' text encoding."""
    held_out: float = Field(0.1, gt=0, lt=0.5)
    """The fraction of the sentences held out for a missing dev or test split."""
    split_seed: NonNegativeInt = 0
    """Selects the held-out sentences. The study's `seed` does not, so runs share a test set."""
    skip_bad: bool = False
    """Skip each sentence that is not a valid tree, and log the number skipped. By default
    the first one is an error."""
