"""The `check` section of params.yaml: what counts as a regression."""

from collections.abc import Iterable
from typing import Literal

from pydantic import Field

from wordshapes.core.settings import Params, Settings
from wordshapes.probes.registry import get_probe_metrics
from wordshapes.storage.seed_runs import SPREAD_SUFFIX


class MetricRule(Settings):
    """How `wordshapes check` judges one metric. A key that is left out keeps its default."""

    better: Literal["higher", "lower", "neither"] = "higher"
    """The direction of an improvement. With `neither`, a change is shown and never fails."""

    tolerance: float | None = Field(default=None, ge=0)
    """How much worse this metric may get, instead of the section's `tolerance`."""


DEFAULT_RULES = {
    # Coverage is a count, so it is identical on every processor.
    "coverage": MetricRule(tolerance=0),
    "coverage_known": MetricRule(tolerance=0),
    "layer": MetricRule(better="neither"),
    "words_tested": MetricRule(better="neither"),
    "words_different": MetricRule(better="neither"),
    "accuracy": MetricRule(),
    "recovery": MetricRule(),
    "class_mean_recovery": MetricRule(),
    "control_recovery": MetricRule(better="neither"),
    "accuracy_drop": MetricRule(better="neither"),
    "class_mean_accuracy_drop": MetricRule(better="neither"),
    "control_accuracy_drop": MetricRule(better="neither"),
    "ablation_layer": MetricRule(better="neither"),
}


def list_probe_tasks(params: Params) -> list[str]:
    """Return the tasks that the probes in `params` list."""
    probes = (probe for probe in params["probes"].values() if isinstance(probe, dict))
    return [str(task) for probe in probes for task in probe.get("tasks") or ()]


class CheckSettings(Settings):
    """What `wordshapes check` counts as a regression. The section may be left out."""

    tolerance: float = Field(0.02, ge=0)
    """How much worse a score may get. The default absorbs the difference between processors."""

    metrics: dict[str, MetricRule] = {}
    """A rule under a metric's name. Unless set here, `coverage` (of each benchmark too) may
    not fall at all, `root_accuracy` may fall by 0.05, and layers, spreads over seeds, a WEAT's
    effect, a contrast's counts, controls' recovery and ablations may change freely."""

    def get_rule(
        self, metric: str, kind: str | None = None, task_names: Iterable[str] = ()
    ) -> tuple[int, float]:
        """Return the sign of an improvement in `metric` (0 if there is none), and its tolerance.

        `kind` is that of the benchmark, if the metric is a benchmark's score. `task_names` has
        the study's label tasks.
        """
        if kind:
            rule = MetricRule(better="neither" if kind == "weat" else "higher")
        elif metric.endswith(SPREAD_SUFFIX):
            rule = MetricRule(better="neither")
        elif metric in (probe_metrics := get_probe_metrics(task_names)):
            rule = MetricRule(tolerance=probe_metrics[metric].tolerance)
        else:
            rule = DEFAULT_RULES.get(metric, MetricRule())
        if metric in self.metrics:
            rule = rule.model_copy(update=self.metrics[metric].model_dump(exclude_unset=True))
        sign = {"higher": 1, "lower": -1, "neither": 0}[rule.better]
        return sign, self.tolerance if rule.tolerance is None else rule.tolerance
