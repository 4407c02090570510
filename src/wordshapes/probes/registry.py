"""Finds probe tasks and their metrics: each module in tasks/, and label tasks by name."""

from collections.abc import Iterable, Mapping
from typing import Any

from wordshapes.core.registry import Registry
from wordshapes.probes.labels import LABEL_TASK_PATTERN, create_label_task
from wordshapes.probes.task import Metric, Task

TASKS = Registry("probe task", "wordshapes.probes.tasks.{kind}:{kind}")


def load_task_classes(task_names: Iterable[str] = ()) -> dict[str, type[Task]]:
    """Return each module's task and the label tasks in `task_names`, by name, sorted by `order`."""
    classes = {name: create_label_task(name) for name in list_label_tasks(task_names)}
    classes |= {name: TASKS.load_class(name) for name in TASKS.list_kinds()}
    return dict(sorted(classes.items(), key=lambda pair: pair[1].order))


def list_label_tasks(task_names: Iterable[str]) -> list[str]:
    """Return those of `task_names` that are `xpos`, `feats.KEY` or `misc.KEY`."""
    return [name for name in task_names if LABEL_TASK_PATTERN.fullmatch(name)]


def load_saved_tasks(info: Mapping[str, Any]) -> list[Task]:
    """Return the tasks that the saved probe with `info` was trained for."""
    labels = info.get("labels", {})
    classes = load_task_classes(labels)
    return [cls(labels.get(name, {})) for name, cls in classes.items() if name in info]


def get_probe_metrics(task_names: Iterable[str] = ()) -> dict[str, Metric]:
    """Return the metrics of `load_task_classes(task_names)`, by key."""
    classes = load_task_classes(task_names).values()
    return {key: metric for cls in classes for key, metric in cls.metrics.items()}


def select_tracked_metrics(metrics: Mapping[str, Any]) -> dict[str, Any]:
    """Return a probe's `metrics` without those that another of them supersedes."""
    omitted_keys = {key for key, m in get_probe_metrics().items() if m.superseded_by in metrics}
    return {key: value for key, value in metrics.items() if key not in omitted_keys}
