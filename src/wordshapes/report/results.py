"""The records in data/scores, by entry. An entry is GROUP/NAME, such as models/glove."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from wordshapes.contrasts.score_files import ContrastScores
from wordshapes.core.sections import list_scored_entries
from wordshapes.core.settings import Params
from wordshapes.evaluation.neighbor_index import NEIGHBORS_FILE, NeighborIndex
from wordshapes.evaluation.score_files import BenchmarkItems, Metrics, ModelScores
from wordshapes.minimal_pairs.score_files import PairScores
from wordshapes.probes.score_files import ProbeDetails, ProbeItems
from wordshapes.report.seed_means import RUNS_KEY, merge_runs
from wordshapes.report.text import format_layers
from wordshapes.storage.files import read_json

SCORE_FILES = ("metrics.json", "items.json", "details.json")  # in each entry's directory


class ProbeScores(NamedTuple):
    metrics: Metrics
    items: ProbeItems
    details: ProbeDetails


class EncoderScores(NamedTuple):
    """An encoder's scores on the word benchmarks, at cross-validated layers."""

    metrics: Metrics
    items: dict[str, BenchmarkItems]
    details: dict[str, Any]  # layer, fold_layers, layers, by_layer, benchmarks, settings


WordScores = ModelScores | EncoderScores
EntryScores = WordScores | ProbeScores | ContrastScores | PairScores
WordModels = Mapping[str, WordScores]  # by label
Probes = Mapping[str, ProbeScores]  # by label

_RECORD_TYPES: dict[str, type[EntryScores]] = {
    "models": ModelScores,
    "encoders": EncoderScores,
    "contrasts": ContrastScores,
    "probes": ProbeScores,
    "transfers": ProbeScores,
    "minimal_pairs": PairScores,
}


def build_scores(entry: str, metrics: Any, items: Any, details: Any) -> EntryScores:
    """Return `metrics`, `items` and `details` as the record type of the group of `entry`."""
    record_type = _RECORD_TYPES[entry.partition("/")[0]]
    if record_type is ProbeScores and "chosen" not in details:  # the format of release 0.1.0
        details["chosen"] = {task: details[task] for task in ("distance", "depth")}
    return merge_runs(record_type(metrics, items, details))


def list_seed_runs[Scores: EntryScores](scores: Scores) -> Sequence[Scores]:
    """Return the record of each seed of an entry, from its merged `scores`."""
    details: Any = scores.details
    return details.get(RUNS_KEY, [scores])


def is_pretrained(model: WordScores) -> bool:
    """Return whether `model` is an import, or an encoder with weights from outside the study."""
    settings = model.details["settings"]
    if isinstance(model, EncoderScores):
        return settings["kind"] != "static" and settings["control"] != "random_weights"
    return not settings.get("corpus")


@dataclass(frozen=True)
class Results:
    params: Params
    scores: dict[str, EntryScores]  # by entry
    directory: Path

    @classmethod
    def read(cls, params: Params, directory: Path) -> Results:
        """Read the entries of `params` from `directory`, which may also contain removed ones."""
        scores = {
            entry: build_scores(entry, *(read_json(directory / entry / f) for f in SCORE_FILES))
            for entry in list_scored_entries(params)
        }
        return cls(params, scores, directory)

    def _select_group(self, group: str, label_suffix: str = "") -> dict[str, Any]:
        return {
            entry.partition("/")[2] + label_suffix: scores
            for entry, scores in self.scores.items()
            if entry.startswith(f"{group}/")
        }

    @property
    def models(self) -> dict[str, ModelScores]:
        return self._select_group("models")

    @property
    def encoders(self) -> dict[str, EncoderScores]:
        return self._select_group("encoders")

    @property
    def contrasts(self) -> dict[str, ContrastScores]:
        return self._select_group("contrasts")

    @property
    def minimal_pairs(self) -> dict[str, PairScores]:
        return self._select_group("minimal_pairs")

    @property
    def probes(self) -> Probes:
        return self._select_group("probes") | self._select_group("transfers", " (transfer)")

    @property
    def word_models(self) -> WordModels:
        """The models, and the encoders that have benchmark scores, labeled with their layers."""
        encoders = {
            f"{name} ({format_layers(encoder.details['fold_layers'])})": encoder
            for name, encoder in self.encoders.items()
            if encoder.items
        }
        return {**self.models, **encoders}

    @cached_property
    def neighbor_tables(self) -> dict[str, NeighborIndex]:
        directory = self.directory / "models"
        return {name: read_json(directory / name / NEIGHBORS_FILE) for name in self.models}
