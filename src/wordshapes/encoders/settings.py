"""An entry of `encoders` in params.yaml."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator, model_validator

from wordshapes.core.errors import UserError
from wordshapes.core.settings import Settings


class EncoderSettings(Settings):
    """A source of one vector per word and layer, and the treebank to run it on."""

    kind: Literal["transformer", "elmo", "static", "hdf5"]
    """A transformers model, ELMo, a model of this pipeline, or vectors that another tool wrote."""
    path: Path
    """The model's directory. For `hdf5`, a directory with one file per treebank file, or a single
    file."""
    treebank: str
    """The entry of `treebanks` whose sentences are encoded."""
    layers: list[NonNegativeInt] | None = Field(None, min_length=1)
    """`all` (the default) or a list such as `[7, 8]`. Layer 0 is the embedding layer."""
    control: Literal["none", "decay", "random_lstm", "random_weights"] = "none"
    """A baseline that replaces the model: layer 0 averaged over nearby words, layer 0 through an
    untrained BiLSTM, or the transformer with untrained weights."""
    seed: NonNegativeInt = 0
    """The random seed for the untrained weights of `random_lstm` and `random_weights`."""
    precision: Literal["auto", "float32", "bfloat16", "int8"] = "auto"
    """The model's numeric precision. `auto` is float32, or bfloat16 if the hardware supports it and
    it is accurate on a sample of the sentences. `int8` is faster than float32 and less accurate.
    It needs a transformer and a CPU."""
    start_token: bool = True
    """Whether a causal model gets a start token if its tokenizer adds none, as GPT-2's does."""
    batch_tokens: PositiveInt | None = None
    """Subword tokens per batch: by default 512 on a CPU and 16,384 on a GPU."""

    @field_validator("layers", mode="before")
    @classmethod
    def _parse_layers(cls, layers: Any) -> Any:
        if layers == "all":
            return None
        if isinstance(layers, str | int):
            raise ValueError(f"should be `all` or a list such as [7, 8], not {layers!r}.")
        return layers

    @model_validator(mode="after")
    def _check_compatibility(self) -> Self:
        if self.control == "random_weights" and self.kind != "transformer":
            raise ValueError("`control: random_weights` needs `kind: transformer`.")
        if self.precision == "int8" and self.kind != "transformer":
            raise ValueError("`precision: int8` needs `kind: transformer`.")
        if self.uses_only_layer_zero and self.layers not in (None, [0]):
            raise ValueError(f"`control: {self.control}` reads layer 0 only. Omit `layers`.")
        return self

    @property
    def uses_only_layer_zero(self) -> bool:
        return self.control in ("decay", "random_lstm")

    def with_precision(self, precision: str) -> Self:
        """Return a copy of these settings with `precision`."""
        return self.model_copy(update={"precision": precision})

    def select_layers(self, layer_count: int) -> list[int]:
        """Return the sorted layers to read from a model with `layer_count`, including layer 0."""
        layers = [0] if self.uses_only_layer_zero else self.layers or range(layer_count)
        if max(layers) >= layer_count:
            hint = f"Choose from 0 to {layer_count - 1}."
            raise UserError(f"layers: {self.path} has no layer {max(layers)}. {hint}")
        return sorted(set(layers))
