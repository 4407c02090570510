"""The report of a word model with several seeds. tests/minimal_pairs/ has that of a probe."""

import csv
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import spearmanr

from wordshapes.report.csv_files import write_plots
from wordshapes.report.results import Results
from wordshapes.report.statistics.differences import compare_models
from wordshapes.report.statistics.rankings import rank_by_benchmark
from wordshapes.report.statistics.words import select_shared_items
from wordshapes.report.tables import words as word_tables
from wordshapes.storage.seed_runs import merge_seed_scores


def test_tables_plots_and_rankings_use_every_seed(study):
    runs = [study.add_model("seeded", 0.2, seed, "boxes") for seed in range(3)]
    merge_seed_scores(*runs).write(Path("data/scores/models/seeded"))
    smaller_model = study.add_model("smaller", 0.9, vocabulary_size=50)
    results = Results.read(study.params, Path("data/scores"))
    models = results.word_models
    shared_items = select_shared_items(models)

    def assert_mean_and_deviation(table, column, items_key):
        cell = next(row for row in table.rows if row[0] == "plain")[table.header.index(column)]
        values = []
        for items in (run.items["plain"] for run in runs):
            is_shared = np.isin(items["ids"], smaller_model.items["plain"]["ids"])
            values.append(spearmanr(*np.array([items["gold"], items[items_key]])[:, is_shared])[0])
        actual = cell.estimate.value, cell.seed_deviation
        assert actual == pytest.approx((np.mean(values), np.std(values, ddof=1)))

    table = word_tables.build_score_table(models, shared_items)
    assert_mean_and_deviation(table, "seeded", "predicted")
    assert all(row[-1].seed_deviation is None for row in table.rows)
    table = word_tables.build_box_similarity_table(models, shared_items)
    assert_mean_and_deviation(table, "seeded, overlap", "overlap")

    margin = rank_by_benchmark(models, shared_items)["tuned"].margins["smaller"]
    assert margin.interval == compare_models([smaller_model], runs)[0].over_items_and_seeds

    write_plots(results, Path())
    rows = {row[0]: row[1:] for row in csv.reader(Path("scores.csv").read_text().splitlines())}
    values = [run.metrics["plain"] for run in runs]
    expected = pytest.approx([np.mean(values), np.std(values, ddof=1)], abs=1e-4)
    assert list(map(float, rows["plain: seeded"])) == expected
