"""The tables of a model with `init_from`: its scores beside two baselines, and its moved words."""

from collections.abc import Iterator
from dataclasses import replace

from wordshapes.evaluation.score_files import ModelScores
from wordshapes.report.statistics.words import select_shared_items
from wordshapes.report.tables.table import Table
from wordshapes.report.tables.words import build_score_table


def build_tables(models: dict[str, ModelScores]) -> Iterator[Table]:
    """Yield the tables of each of `models` that has the setting `init_from`."""
    for name, model in models.items():
        settings = model.details["settings"]
        if not (source := settings.get("init_from")):
            continue
        columns = {name: model, f"{source} (pretrained)": models[source]}
        caption = (
            "Each row scores the same items. The pretrained model may have seen these benchmarks. "
            "The scores measure general meanings, not those that are specific to the corpus."
        )
        for other_name, other in models.items():
            other_settings = other.details["settings"]
            if not other_settings.get("init_from") and all(
                other_settings.get(key) == settings.get(key) for key in ("kind", "corpus", "mode")
            ):
                columns[f"{other_name} (from scratch)"] = other
        if len(columns) == 2:
            caption += " For the score from scratch, add the same entry without `init_from`."
        table = build_score_table(columns, select_shared_items(columns))
        title = f"{name}, beside its starting point"
        yield replace(table, name=f"init.{name}", title=title, caption=caption)

        header = ["word", "count", "cosine", f"near in {source}", f"near in {name}"]
        rows = [
            [w["word"], w["count"], w["cosine"], ", ".join(w["before"]), ", ".join(w["after"])]
            for w in model.details.get("moved_words", [])
        ]
        caption = (
            "The words that moved furthest, compared with words of a similar count. The cosine is "
            "between a word's initial and final vectors. All neighbors are words of the corpus."
        )
        yield Table(f"init.{name}.moved", f"Words that moved most in {name}", caption, header, rows)
