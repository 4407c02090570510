"""Applies a grid of trained probes, one per task, layer and rank, to stored vectors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from wordshapes.compute import resources
from wordshapes.compute.torch_runtime import map_parallel
from wordshapes.encoders.states import States
from wordshapes.probes.classifier import Classifier
from wordshapes.probes.groups import GoldGroup
from wordshapes.probes.score_files import GridCell, SentenceScores
from wordshapes.probes.scoring import Parses, decode_predictions, merge_groups, score_sentences
from wordshapes.probes.task import Task


def get_matrix_name(task: Task, cell: GridCell) -> str:
    """Return the key of the saved tensor for `task` at the layer and rank of `cell`."""
    return f"{task.key}.layer{cell['layer']}" + (f".rank{cell['rank']}" if task.has_rank else "")


def project_vectors(vectors: torch.Tensor, matrix: np.ndarray) -> torch.Tensor:
    """Return `vectors @ matrix` in float32, regardless of the training precision."""
    device = resources.select_device()
    weights = torch.from_numpy(matrix).to(device)
    return torch.cat([batch.to(device).float() @ weights for batch in vectors.split(1024)]).cpu()


@dataclass(frozen=True)
class GridScorer:
    """Scores the trained `matrices` of `tasks` on one `split` of `states`."""

    tasks: list[Task]
    matrices: Mapping[str, np.ndarray]
    states: States
    split: str
    groups: list[GoldGroup]
    control_seed: int | None = None  # None unless control tasks were trained

    def parse_split(self, cells: Mapping[str, GridCell]) -> list[Parses]:
        """Return the parses of each group, using the cell that `cells` has for each task name."""
        points = {task.name: self._compute_points(task, cells[task.name]) for task in self.tasks}
        parses = []
        for gold in self.groups:
            outputs = {t.name: t.predict(points[t.name][gold.rows]).numpy() for t in self.tasks}
            parses.append(Parses(gold, decode_predictions(self.tasks, outputs, gold.punctuation)))
        return parses

    def score_parses(self, cells: Mapping[str, GridCell], parses: list[Parses]) -> SentenceScores:
        """Return the scores of `parses`, and the selectivity of the classifiers at `cells`."""
        scores = score_sentences(self.tasks, parses)
        for task in self.tasks:
            if self.control_seed is not None and isinstance(task, Classifier):
                control, cell = replace(task, control_seed=self.control_seed), cells[task.name]
                counts = self._count_correct(task, cell), self._count_correct(control, cell)
                differences = map(np.subtract, *counts, strict=True)
                key = f"{task.metric_prefix}selectivity"
                scores |= merge_groups([{key: values} for values in differences], parses)
        return scores

    def score_cells(self, cells: Sequence[GridCell]) -> list[SentenceScores]:
        """Return the scores for each of `cells`, using that cell for every task."""

        def score_cell(cell: GridCell) -> SentenceScores:
            cells_by_task = {task.name: cell for task in self.tasks}
            return self.score_parses(cells_by_task, self.parse_split(cells_by_task))

        return list(map_parallel(score_cell, cells))

    def _compute_points(self, task: Task, cell: GridCell) -> torch.Tensor:
        vectors = self.states.mmap_layer(self.split, cell["layer"])
        return project_vectors(vectors, self.matrices[get_matrix_name(task, cell)])

    def _count_correct(self, task: Classifier, cell: GridCell) -> list[np.ndarray]:
        points = self._compute_points(task, cell)
        return [task.count_correct(points[gold.rows], gold) for gold in self.groups]
