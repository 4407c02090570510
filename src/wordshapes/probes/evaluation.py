"""Scores saved probes on the test split of their training treebank, or of another treebank."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from wordshapes.compute.torch_runtime import limit_torch_threads
from wordshapes.core.errors import UserError
from wordshapes.encoders.encoder import check_layers
from wordshapes.encoders.states import States
from wordshapes.probes.baselines import LEFT_TO_RIGHT, score_baselines
from wordshapes.probes.grid import GridScorer
from wordshapes.probes.groups import build_gold_groups
from wordshapes.probes.registry import (
    get_probe_metrics,
    load_saved_tasks,
    load_task_classes,
    select_tracked_metrics,
)
from wordshapes.probes.score_files import (
    BreakdownRow,
    GridCell,
    ProbeDetails,
    Scores,
    SentenceScores,
)
from wordshapes.probes.scoring import Parses, add_heads, merge_groups, summarize_scores
from wordshapes.probes.task import Arrays, Task, filter_annotated_tasks
from wordshapes.storage.files import write_directory_atomically, write_json
from wordshapes.storage.seed_runs import average_seed_metrics, merge_seed_scores, split_seed_runs
from wordshapes.storage.serialization import SavedModel
from wordshapes.treebank.trees import Punctuation, Sentence

EXAMPLE_COUNT, EXAMPLE_LENGTH = 4, 12


def evaluate_probe(
    probe: SavedModel, states: States, rule: Punctuation, directory: Path, is_transfer: bool = False
) -> Scores:
    """Score `probe` on the test split of `states`, and return the metrics that git tracks.

    The files of score_files.py are written to `directory`.
    """
    runs = [
        _score_run(r, states, rule, directory.name, is_transfer) for r in split_seed_runs(probe)
    ]
    metrics, items, details = merge_seed_scores(*runs)
    with write_directory_atomically(directory) as staging:
        write_json(staging / "metrics.json", metrics)
        write_json(staging / "items.json", items, indent=None)
        write_json(staging / "details.json", details, indent=None)
    return average_seed_metrics([select_tracked_metrics(run[0]) for run in runs])


def _score_run(
    probe: SavedModel, states: States, rule: Punctuation, location: str, is_transfer: bool
) -> tuple[Scores, dict[str, Any], ProbeDetails]:
    info, test, train = probe.info, states.sentences("test"), states.sentences("train")
    tasks = filter_annotated_tasks(load_saved_tasks(info), test + train, location)
    groups = build_gold_groups(test, states.starts["test"], rule)
    scorer = GridScorer(tasks, probe.tensors, states, "test", groups, info.get("control_seed"))
    best_cells = {task.name: info[task.name] for task in tasks}
    with limit_torch_threads():
        parses = scorer.parse_split(best_cells)
        scores = scorer.score_parses(best_cells, parses)
    # Compression is measured on the probe's training split, so it does not apply to a transfer.
    train_grid = [] if is_transfer else info["grid"]
    metrics = _compute_metrics(tasks, scores, best_cells, train_grid)

    # Baselines cover every task, so that all probes of a treebank have the same baselines.
    all_tasks = [task_class() for task_class in load_task_classes(best_cells).values()]
    all_tasks = [task for task in all_tasks if not task.find_missing_annotation(test + train)]
    baselines = score_baselines(all_tasks, groups, train)
    # `compare` and `check` identify a test split by these scores, so they must not depend on train.
    chain_scores = baselines[LEFT_TO_RIGHT].copy()
    chain_scores.pop(get_probe_metrics()["las"].column, None)

    # Another treebank's states may have only a subset of the layers.
    cells = [cell for cell in info["grid"] if cell["layer"] in states.layers]
    cell_scores = scorer.score_cells(cells)
    group_parts = [_add_gold_parts(tasks, group_parses) for group_parses in parses]
    labels = [{k: a for k, a in parts.items() if a.dtype.kind != "f"} for parts in group_parts]
    items = {
        "ids": [sentence.id for sentence in test],
        "words": [sentence.words for sentence in test],
        **merge_groups(labels, parses),
        "probe": scores,
        "cells": cell_scores,
        "left_to_right": chain_scores,
        "baselines": baselines,
    }

    grid: list[Any] = []
    for cell, columns in zip(cells, cell_scores, strict=True):
        values = _compute_metrics(tasks, columns, dict.fromkeys(best_cells, cell), train_grid)
        grid.append({key: cell[key] for key in ("layer", "rank", "dev")} | {"test": values})
    effective_settings = info["settings"] | {
        "tasks": list(best_cells),
        "ranks": sorted({cell["rank"] for cell in cells}),
        "epochs": info.get("epochs", info["settings"]["epochs"]),
        "punctuation": rule,
    }
    split_sizes = {split: len(starts) for split, starts in states.starts.items()}
    versions = states.encoder["made_with"]["versions"] | info["made_with"]["versions"]
    details = ProbeDetails(
        grid=grid,
        chosen=best_cells,
        model_layers=states.encoder["model_layers"],
        left_to_right=summarize_scores(all_tasks, chain_scores),
        baselines={name: summarize_scores(all_tasks, baselines[name]) for name in baselines},
        breakdowns={next(iter(task.metrics)): _count_breakdowns(task, parses) for task in tasks},
        examples=[_build_example(index, parses, group_parts) for index in _select_examples(test)],
        sentences=split_sizes | {"train": info["train_sentences"]},
        settings=effective_settings,
        hub=states.encoder["hub"],
        encoder=states.encoder["settings"],
        made_with=info["made_with"] | {"versions": versions},
    )
    return metrics | {"layer": info[tasks[0].name]["layer"]}, items, details


def check_transfer(probe: SavedModel, states: States, location: str) -> None:
    """Raise a UserError that names `location` unless `states` are from the model of `probe`."""
    encoders = probe.info["encoder"], states.encoder
    source, target = (info["settings"] | {"start_token": False} | info for info in encoders)
    # Precomputed vectors have one path per treebank, so their model cannot be verified.
    model_keys = () if source["kind"] == "hdf5" else ("path", "digest")
    for key in "kind", "control", "seed", "start_token", *model_keys:
        if key in source and source[key] != target[key]:
            raise UserError(
                f"{location}: the probe was trained on an encoder with `{key}: {source[key]}`, and "
                f"this one has `{key}: {target[key]}`. Both must be the same model."
            )
    if (width := len(next(iter(probe.tensors.values())))) != states.width:
        raise UserError(f"{location}: its width is {states.width}, and the probe's is {width}.")
    tasks = load_saved_tasks(probe.info)
    layers = [run.info[task.name]["layer"] for run in split_seed_runs(probe) for task in tasks]
    check_layers(layers, states.layers, location)


def _compute_metrics(
    tasks: list[Task], scores: SentenceScores, cells: dict[str, GridCell], train_grid: list[dict]
) -> Scores:
    """Summarize `scores`, and add each task's compression from its cell of `train_grid`."""
    values = summarize_scores(tasks, scores)
    for task in tasks:
        for cell in train_grid:
            if all(cell[axis] == cells[task.name][axis] for axis in ("layer", "rank")):
                values |= {k: v for k, v in cell.get("train", {}).items() if k in task.metrics}
    return {key: values[key] for key in get_probe_metrics(cells) if key in values}


def _add_gold_parts(tasks: list[Task], parses: Parses) -> Arrays:
    gold_parts = {"heads": parses.gold.heads}
    for task in tasks:
        gold_parts |= task.truth(parses.gold)
    return {f"gold_{key}": array for key, array in gold_parts.items()} | add_heads(parses.parts)


def _count_breakdowns(task: Task, parses: list[Parses]) -> dict[str, list[BreakdownRow]]:
    """Numeric labels are sorted by value, and other labels by descending frequency."""
    outcomes: dict[tuple[str, str], dict[int, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for gold, parts in parses:
        for row, is_correct, categories in task.breakdowns(parts, gold):
            for category in categories.items():
                outcomes[category][gold.indices[row]].append(is_correct)

    def get_sort_key(category: tuple[str, str]) -> int:
        label = category[1].rstrip("+")
        return int(label) if label.isdecimal() else -sum(map(len, outcomes[category].values()))

    tables: dict[str, list[BreakdownRow]] = {heading: [] for heading, _ in outcomes}
    for heading, label in sorted(outcomes, key=get_sort_key):
        sentence_outcomes = outcomes[heading, label].values()
        correct_counts, totals = [*map(sum, sentence_outcomes)], [*map(len, sentence_outcomes)]
        tables[heading].append(BreakdownRow(label=label, right=correct_counts, out_of=totals))
    return tables


def _select_examples(sentences: list[Sentence]) -> list[int]:
    """Return the indices of sentences near EXAMPLE_LENGTH, independently of their scores."""
    deviations = [max(abs(len(s.words) - EXAMPLE_LENGTH), 2) for s in sentences]
    minimum = min(deviations)
    candidates = [index for index, deviation in enumerate(deviations) if deviation == minimum]
    return candidates[:: max(len(candidates) // EXAMPLE_COUNT, 1)][:EXAMPLE_COUNT]


def _build_example(index: int, parses: list[Parses], group_parts: list[Arrays]) -> dict[str, Any]:
    group_index = next(i for i, (gold, _) in enumerate(parses) if index in gold.indices)
    gold = parses[group_index].gold
    row = gold.indices.tolist().index(index)
    example: dict[str, Any] = {"id": gold.sentences[row].id, "words": gold.sentences[row].words}
    for key, array in (group_parts[group_index] | {"punctuation": gold.punctuation}).items():
        is_float = array.dtype.kind == "f"  # Adding 0 below converts -0.0 to 0.0.
        example[key] = (array[row].astype(float).round(2) + 0 if is_float else array[row]).tolist()
    return example
