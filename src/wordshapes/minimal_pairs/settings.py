"""An entry of `minimal_pairs` in params.yaml."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from wordshapes.core.settings import Settings
from wordshapes.readers.text import Encoding

Intervention = Literal["interchange", "ablation"]


class MinimalPairSettings(Settings):
    """Pairs of an acceptable and an unacceptable sentence, scored by a language model."""

    path: Path
    """A JSON Lines file such as BLiMP's, a table with a header, or a directory of them."""
    encoder: str
    """The entry of `encoders` that scores the sentences: a causal or masked transformer."""
    probe: str | None = None
    """An entry of `probes` on that encoder, in whose subspace to intervene."""
    task: str | None = None
    """The probe's task to use. The default is the first in its `tasks`, or `distance`."""
    interventions: list[Intervention] | None = Field(None, min_length=1)
    """`interchange`, `ablation` or both. The default is both, but only `interchange` for `upos`,
    `xpos`, `feats.KEY` and `misc.KEY`, if some pairs allow it."""
    layers: list[NonNegativeInt] | None = Field(None, min_length=1)
    """The layers to intervene at. The default is all of the probe's, except the model's last."""
    intervention_pairs: PositiveInt = 200
    """The most pairs of each paradigm to intervene on. Accuracy always uses all pairs."""
    good_column: str = "sentence_good"
    """The column of the acceptable sentence."""
    bad_column: str = "sentence_bad"
    """The column of the unacceptable sentence."""
    paradigm_column: str | None = None
    """The column that groups the pairs. The default is `UID` or `paradigm`, or else the file's
    name."""
    encoding: Encoding = "utf-8"
    """The files' text encoding."""
    quoted: bool | None = None
    """`false` if a table's quotation marks are part of the sentences."""

    @model_validator(mode="after")
    def _check_probe(self) -> Self:
        for key in "task", "interventions", "layers":
            if getattr(self, key) and not self.probe:
                raise ValueError(f"`{key}` needs a `probe`.")
        return self
