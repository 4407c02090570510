"""The JSON data that page.js searches. The script only displays what is computed here."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from wordshapes.report.results import Probes, ProbeScores, Results
from wordshapes.report.statistics.probes import group_by_test_set


class Lookup(NamedTuple):
    kind: Literal["words", "trees"]
    data: dict[str, Any]


def build_word_lookup(results: Results) -> Lookup:
    """Return the neighbors of each model in `results`, as indices into one list of words."""
    word_indices: dict[str, int] = {}
    models = []
    for name, table in results.neighbor_tables.items():
        indices = [word_indices.setdefault(word, len(word_indices)) for word in table["words"]]
        models.append(
            {
                "name": name,
                "words": indices[: len(table["near"])],
                "vocabularySize": results.models[name].details["vocabulary"],
                "counts": table["counts"],
                "resampleCount": table["resamples"],
                "neighbors": _pack_matrix([[indices[i] for i in row] for row in table["near"]]),
                "scores": _pack_matrix(table["scores"]),
                "overlaps": _pack_matrix(table["overlaps"]),
                "recurrences": _pack_matrix(table["recurs"]),
            }
        )
    maps = (model.details["word_map"] for model in results.models.values())
    initial_word = next((point["word"] for points in maps for point in points), "")
    return Lookup(
        "words", {"words": list(word_indices), "models": models, "initialWord": initial_word}
    )


def _pack_matrix(rows: Sequence[Sequence[int]]) -> dict[str, Any] | None:
    """Return `rows` as the base64 of a JavaScript typed array, at half the size of JSON."""
    if not len(rows):
        return None
    matrix = np.array(rows, np.int64)
    offset = matrix.min(initial=0)
    matrix = (matrix - offset).astype(np.min_scalar_type(matrix.max(initial=0) - offset))
    data = b64encode(matrix.tobytes()).decode()
    return {"bits": 8 * matrix.itemsize, "offset": int(offset), "width": len(rows[0]), "data": data}


def build_tree_lookup(probes: Probes) -> Lookup:
    """Return the parses of `probes`, and the gold sentences of each test set once."""
    test_sets: list[dict[str, Any]] = []
    parses = []
    for group in group_by_test_set({n: p for n, p in probes.items() if "heads" in p.items}):
        gold: dict[str, Any] = {}
        for name, probe in group.items():
            items: Mapping[str, Any] = probe.items
            gold |= {key: items[key] for key in ("ids", "words", "gold_heads")}
            parses.append({"name": name, "testSet": len(test_sets), **_find_arc_errors(probe)})
            for key in (key for key in ("relations", "tags") if key in items):
                labels = items[f"gold_{key}"]
                gold[f"gold_{key}"] = list(map(" ".join, labels))
                parses[-1][key] = list(map(_find_label_errors, items[key], labels, strict=True))
        test_sets.append(gold)
    return Lookup("trees", {"testSets": test_sets, "probes": parses})


def _find_arc_errors(probe: ProbeScores) -> dict[str, Any]:
    """Return `probe`'s trees, the words with a wrong arc, and the sentences by error count."""
    items: Mapping[str, Any] = probe.items
    is_directed = "head" in probe.details["chosen"]
    trees = items["heads"] if is_directed else items.get("structural_heads", items["heads"])
    errors = [
        [
            index
            for index, head in enumerate(heads)
            if head != gold[index] and (is_directed or (head and gold[head - 1] != index + 1))
        ]
        for heads, gold in zip(trees, items["gold_heads"], strict=True)
    ]
    order = sorted(range(len(trees)), key=lambda row: (-len(errors[row]), len(trees[row])))
    return {"isDirected": is_directed, "heads": trees, "errors": errors, "order": order}


def _find_label_errors(predicted: Sequence[str], gold: Sequence[str]) -> dict[int, str]:
    return {index: label for index, label in enumerate(predicted) if label != gold[index]}
