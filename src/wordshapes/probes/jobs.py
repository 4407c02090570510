"""Divides a sweep into jobs: one layer each on a CPU, and as many as fit in memory on a GPU."""

import itertools
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch

from wordshapes.compute.torch_runtime import explain_out_of_memory, get_device_memory_budget
from wordshapes.encoders.states import States
from wordshapes.probes.classifier import Classifier
from wordshapes.probes.grid import get_matrix_name
from wordshapes.probes.online_code import Block, compute_compression
from wordshapes.probes.score_files import GridCell
from wordshapes.probes.settings import ProbeSettings
from wordshapes.probes.task import Task
from wordshapes.probes.training import Chunk, fit_matrix

COMPRESSION_SUFFIX = ".compression"  # of the name of a result that is a ratio, not a matrix


class Job(NamedTuple):
    layers: tuple[int, ...]
    rank: int
    task: Task
    suffix: str  # empty, or COMPRESSION_SUFFIX if the job measures the online code

    @property
    def name(self) -> str:
        layers = f"{self.layers[0]}-{self.layers[-1]}"
        return f"{self.task.key}.layers{layers}.rank{self.rank}{self.suffix}"


@dataclass
class JobRunner:
    """Runs the jobs of one sweep, and holds the data that they have in common."""

    states: States
    chunks: list[Chunk]
    blocks: list[Block]  # empty unless the online code is measured
    settings: ProbeSettings
    seed: int
    device: str
    precision: torch.dtype
    _device_cache: dict[tuple[int, ...], torch.Tensor] = field(default_factory=dict)

    def list_jobs(self, tasks: list[Task], cells: list[GridCell]) -> list[Job]:
        """Return the jobs of `tasks` and `cells`, ordered so that each layer is read once."""
        layers = sorted({cell["layer"] for cell in cells})
        ranks = sorted({cell["rank"] for cell in cells})
        layer_bytes = self.states.mmap_layer("train", layers[0]).nbytes
        layers_per_job = max(get_device_memory_budget(self.device) // layer_bytes, 1)
        block_targets = self.blocks[0].chunks[0].targets if self.blocks else {}
        variants = [(task, "") for task in tasks]
        variants += [(task, COMPRESSION_SUFFIX) for task in tasks if task.key in block_targets]
        return [
            Job(job_layers, rank, task, suffix)
            for job_layers in itertools.batched(layers, layers_per_job, strict=False)
            for task, suffix in variants
            for rank in (ranks if task.has_rank else ranks[:1])
        ]

    def __call__(self, job: Job) -> dict[str, np.ndarray]:
        """Run `job`, and return one matrix or compression ratio per layer, by name."""
        layers, rank, task, suffix = job

        def fit_chunks(chunks: list[Chunk]) -> torch.Tensor:
            return fit_matrix(task, rank, vectors, chunks, self.settings, self.seed, self.precision)

        with explain_out_of_memory("Lower `ranks`, or use the CPU."):
            vectors = self._load_vectors(layers)
            if suffix == COMPRESSION_SUFFIX:
                assert isinstance(task, Classifier)
                ratios = compute_compression(task, vectors, self.blocks, fit_chunks)
                results = ratios[..., None, None]
            else:
                results = fit_chunks(self.chunks)
        names = (get_matrix_name(task, GridCell(layer=k, rank=rank)) + suffix for k in layers)
        by_layer = results.cpu().view(len(layers), *results.shape[-2:])
        return dict(zip(names, by_layer.numpy(), strict=True))

    def _load_vectors(self, layers: tuple[int, ...]) -> torch.Tensor:
        """Return a memory-mapped (rows, width) on a CPU, or else a cached (layers, rows, width)."""
        tensors = [self.states.mmap_layer("train", layer) for layer in layers]
        if self.device == "cpu" and len(layers) == 1:
            return tensors[0]
        if layers not in self._device_cache:
            self._device_cache.clear()
            self._device_cache[layers] = torch.stack([tensor.to(self.device) for tensor in tensors])
        return self._device_cache[layers]
