"""Entries of `probes` and `transfers` in params.yaml."""

from typing import Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator, model_validator

from wordshapes.core.errors import suggest_choice
from wordshapes.core.settings import Seeds, Settings
from wordshapes.probes.labels import format_metric_key
from wordshapes.probes.registry import load_task_classes
from wordshapes.treebank.trees import Punctuation


class ProbeSettings(Settings):
    """A probe for every task, layer and rank."""

    encoder: str
    """The entry of `encoders` to probe."""
    tasks: list[str] | None = Field(None, min_length=1)
    """A subset of `distance`, `depth`, `head`, `relation` and `upos`, by default all five. One is
    skipped if the treebank has no labels for it. You can also list `xpos`, `feats.KEY` and
    `misc.KEY`."""
    control_tasks: bool = False
    """Also measure selectivity and compression for all but `distance` and `depth`. They estimate
    how much of a score the probe could reach by memorizing word types."""
    ranks: list[PositiveInt | Literal["full"]] | None = Field(None, min_length=1)
    """The ranks of the probe's matrix, such as `[32, 128, full]`. The default is 128, or the
    encoder's width if that is less."""
    layers: list[NonNegativeInt] | None = Field(None, min_length=1)
    """A subset of the encoder's extracted layers. The default is all of them."""
    punctuation: Punctuation = "upos"
    """The words that UUAS and root accuracy exclude: UPOS `PUNCT`, the paper's seven Penn tags, or
    (`form`) words made of punctuation marks. Without UPOS tags, `upos` acts as `form`."""
    train_sentences: PositiveInt | None = None
    """The number of training sentences, sampled with the seed. The default is the whole split."""
    seed: NonNegativeInt | None = None
    """The training seed. The default is the study's. Changing it does not rerun extraction."""
    seeds: Seeds | None = None
    """Train once with each of these seeds, and track the mean and standard deviation."""
    epochs: PositiveInt | None = None
    """Passes over the training sentences. By default 6, or more if needed to reach 200 steps."""
    learning_rate: float = Field(0.1, gt=0, le=1)
    """Adam's peak step size, as the norm of a matrix update on inputs of unit scale. `head`,
    `relation` and `upos` use a fixed multiple of it."""

    @field_validator("tasks")
    @classmethod
    def _check_tasks(cls, tasks: list[str] | None) -> list[str] | None:
        names_by_key: dict[str, str] = {}
        for name in tasks or ():
            if name not in load_task_classes([name]):
                hint = suggest_choice(name, [*load_task_classes(), "xpos", "feats.KEY", "misc.KEY"])
                raise ValueError(f"there is no task {name!r}. {hint}")
            if (other_name := names_by_key.setdefault(format_metric_key(name), name)) != name:
                raise ValueError(f"{other_name} and {name} have one metric name. Use two probes.")
        return tasks

    @model_validator(mode="after")
    def _check_seeds(self) -> Self:
        if self.seeds and self.seed is not None:
            raise ValueError("set `seed` or `seeds`, not both.")
        return self

    @field_validator("layers", mode="before")
    @classmethod
    def _parse_layers(cls, layers: Any) -> Any:
        return None if layers == "all" else layers

    @field_validator("ranks", mode="before")
    @classmethod
    def _check_ranks(cls, ranks: Any) -> Any:
        for rank in ranks if isinstance(ranks, list) else ():
            if rank != "full" and not (str(rank).isdecimal() and int(rank) > 0):
                raise ValueError(f"a rank must be a positive integer or `full`, not {rank!r}.")
        return ranks


class TransferSettings(Settings):
    """A trained probe, scored on the test split of another treebank."""

    probe: str
    """The entry of `probes` to score."""
    encoder: str
    """An entry of `encoders` with the same model as the probe's, on the other treebank."""
    punctuation: Punctuation = "upos"
    """The words that UUAS and root accuracy exclude: UPOS `PUNCT`, the paper's seven Penn tags, or
    (`form`) words made of punctuation marks."""
