"""How `wordshapes check` judges the metrics of minimal pairs and seeds."""

import json

from wordshapes.core.settings import Params
from wordshapes.storage.seed_runs import average_seed_metrics
from wordshapes.study.metric_comparison import compare_metrics
from wordshapes.study.snapshot import Snapshot


def build_snapshot(metrics, pairs_hash="a"):
    params = Params(minimal_pairs={"x": {"path": "pairs.csv", "encoder": "gpt"}})
    stages = {"minimal_pairs@x": {"deps": [{"path": "pairs.csv", "md5": pairs_hash}]}}
    return Snapshot(params, {"minimal_pairs/x": json.dumps(metrics).encode()}, stages=stages)


def test_check_judges_scores_but_not_controls_or_spreads():
    keys = "accuracy", "accuracy_subject", "recovery", "recovery_sd", "control_recovery"
    before, after = (build_snapshot(dict.fromkeys(keys, value)) for value in (0.9, 0.1))
    verdicts = [row.verdict for row in compare_metrics(before, after)]
    assert verdicts == ["regressed"] * 3 + ["not judged"] * 2


def test_check_rejects_a_score_on_other_pairs():
    before = build_snapshot({"accuracy": 0.5, "recovery_sd": 0.1})
    after = build_snapshot({"accuracy": 0.9}, pairs_hash="b")
    assert [row.verdict for row in compare_metrics(before, after)] == ["other test", "removed"]


def test_seed_average_keeps_the_first_layer_and_undefined_scores():
    runs = [{"a": a, "b": b, "layer": k} for a, b, k in [(0.1, None, 3), (0.2, 1, 4), (0.3, 1, 4)]]
    expected = {"a": 0.2, "a_sd": 0.1, "b": None, "b_sd": None, "layer": 3}
    assert average_seed_metrics(runs) == expected
