"""A trained or imported model, and every benchmark -> data/scores/models/<name>/"""

from pathlib import Path

from wordshapes.core.settings import Params, parse_settings
from wordshapes.embeddings.loading import restore_model
from wordshapes.evaluation.benchmark import load_benchmarks
from wordshapes.evaluation.model_scoring import log_coverage_warnings, read_snapshots, score_model
from wordshapes.evaluation.neighbor_index import NEIGHBORS_FILE, build_neighbor_index
from wordshapes.report.settings import ReportSettings
from wordshapes.storage.files import write_json
from wordshapes.storage.seed_runs import average_seed_metrics, merge_seed_scores, split_seed_runs
from wordshapes.storage.serialization import SavedModel

KNOWN_WORD_METRICS = ("spearman_known", "coverage_known")


def main(params: Params, name: str) -> None:
    saved_model = SavedModel.read(Path("data/models", name))
    snapshots = read_snapshots(saved_model.info, Path("data/snapshots", f"{name}.zip"))
    model, directory = restore_model(saved_model), Path("data/scores/models", name)
    report = parse_settings(ReportSettings, params["report"] or {}, "report")
    benchmarks = load_benchmarks(params["benchmarks"])
    scores = score_model(model, benchmarks, snapshots, report.words, report.queries)
    other_runs = [
        score_model(restore_model(run), benchmarks) for run in split_seed_runs(saved_model)[1:]
    ]
    merge_seed_scores(scores, *other_runs).write(directory)
    metrics = average_seed_metrics([run.metrics for run in (scores, *other_runs)])
    if saved_model.info["shape"] == "tokens":  # Every word of such a model is made of its tokens.
        metrics = {k: v for k, v in metrics.items() if k not in KNOWN_WORD_METRICS}
    write_json(Path("metrics/models", f"{name}.json"), metrics)
    write_json(directory / NEIGHBORS_FILE, build_neighbor_index(model, report.words), indent=None)
    log_coverage_warnings(name, scores.details)
