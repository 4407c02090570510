"""Reference training loops in eager torch, with dense Adam and new samples at every step."""

import time
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding
from torch.nn.utils.rnn import pad_sequence

from wordshapes.corpus.corpus import LINE_END, Corpus
from wordshapes.training.window_torch import Windows
from wordshapes.training.window_trainer import WindowTrainer

BATCH_SIZE = 4096
WARMUP_STEPS = 5

Example = tuple[Tensor, Tensor]  # a sentence's vectors and its gold distances


def estimate_epoch_seconds(
    corpus: Corpus, trainer: WindowTrainer, device: str, step_count: int
) -> float:
    """Extrapolate the seconds per epoch on `corpus` from `step_count` batches of random windows."""
    window, negative_count = trainer.settings.window, trainer.settings.negatives
    tables = np.split(trainer.state["table"][:-1], 2)
    contexts, centers = (torch.tensor(table, device=device, requires_grad=True) for table in tables)
    ids = torch.tensor(corpus.ids, device=device)
    keep_probabilities = torch.tensor(corpus.keep_probabilities, device=device)
    line_indices = (ids == LINE_END).cumsum(0)
    negative_weights = torch.tensor(corpus.counts**0.75, dtype=torch.float32, device=device)
    offsets, objective = torch.arange(-window, window + 1, device=device), trainer.make_objective()
    negative_table = centers if trainer.settings.mode == "cbow" else contexts

    def compute_loss() -> Tensor:
        center_positions = torch.randint(window, len(ids) - window, (BATCH_SIZE, 1), device=device)
        positions = center_positions + offsets
        words = ids[positions].long()
        mask = (words != LINE_END) & (line_indices[positions] == line_indices[center_positions])
        mask &= torch.rand(words.shape, device=device) < keep_probabilities[words]
        has_center = mask[:, window]
        words, mask = words[has_center].clamp(min=0), mask[has_center] & (offsets != 0)
        samples = torch.multinomial(negative_weights, len(words) * negative_count, replacement=True)
        negative_ids = samples.view(-1, negative_count)
        if negative_table is centers:  # One lookup per table, because each has a dense gradient.
            rows = embedding(torch.cat([words[:, window, None], negative_ids], 1), centers)
            embeddings = embedding(words, contexts), rows[:, 0], rows[:, 1:]
        else:
            rows = embedding(torch.cat([words, negative_ids], 1), contexts)
            context, negative_rows = rows.split([len(offsets), negative_count], 1)
            embeddings = context, embedding(words[:, window], centers), negative_rows
        return objective(Windows(*(tensor[:, None] for tensor in (*embeddings, mask))))[0]

    step_seconds = _measure_step_seconds(compute_loss, [contexts, centers], step_count)
    return step_seconds * len(ids) / BATCH_SIZE


def _measure_step_seconds(
    compute_loss: Callable[[], Tensor], tables: list[Tensor], step_count: int
) -> float:
    optimizer = torch.optim.Adam(tables, lr=0.004)
    for step in range(WARMUP_STEPS + step_count):
        if step == WARMUP_STEPS:
            start = time.perf_counter()
        optimizer.zero_grad()
        loss = compute_loss()
        loss.backward()
        optimizer.step()
        loss.item()
    return (time.perf_counter() - start) / step_count


def train_reference_probe(
    train: list[Example], dev: list[Example], rank: int, epochs: int = 40
) -> Tensor:
    """Return a matrix of `rank` fitted to `train` by Hewitt and Manning's method.

    It uses padded batches of 20, and Adam at 0.001, divided by 10 when the `dev` loss plateaus.
    """

    def compute_loss(batch: list[Example]) -> Tensor:
        points = pad_sequence([vectors for vectors, _ in batch], batch_first=True) @ matrix
        predicted = (points[:, :, None] - points[:, None]).square().sum(-1)
        targets = [target for _, target in batch]
        errors = (p[: len(g), : len(g)] - g for p, g in zip(predicted, targets, strict=True))
        return torch.stack([error.abs().mean() for error in errors]).mean()

    torch.manual_seed(0)
    matrix = train[0][0].new_empty(train[0][0].shape[1], rank).uniform_(-0.05, 0.05)
    optimizer = torch.optim.Adam([matrix.requires_grad_()], lr=0.001)
    scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, factor=0.1, patience=0)
    best_loss, best_epoch, best_matrix = float("inf"), 0, matrix
    for epoch in range(epochs):
        for indices in torch.randperm(len(train)).split(20):
            optimizer.zero_grad()
            compute_loss([train[index] for index in indices]).backward()
            optimizer.step()
        with torch.no_grad():
            batches = (dev[start : start + 20] for start in range(0, len(dev), 20))
            dev_loss = np.mean([compute_loss(batch).item() for batch in batches])
        scheduler.step(dev_loss)
        if dev_loss < best_loss - 1e-4:
            best_loss, best_epoch, best_matrix = dev_loss, epoch, matrix.detach().clone()
        elif epoch - best_epoch >= 5:
            break
    return best_matrix
