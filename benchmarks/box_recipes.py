"""Compares Word2Box recipes with CBOW on word similarity, for texts of several sizes.

python -m benchmarks.box_recipes data/raw/similarity small.txt large.txt --epochs 2

The texts are WikiExtractor output. Each score is the mean over the directory's similarity sets.
"""

import time
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any

import typer
import yaml
from scipy.stats import spearmanr

import wordshapes

_PTB_PRESET = yaml.safe_load((Path(__file__).parents[1] / "presets/ptb.yaml").read_text("utf-8"))
_PUBLISHED = _PTB_PRESET["models"]["published"] | {"subsample": {"threshold": 1e-3}}
RECIPES: dict[str, dict[str, Any]] = {
    "cbow": {"kind": "word2vec"},
    "default": {"kind": "word2box"},
    "normalized": {"kind": "word2box", "tables": "normalized"},
    "published-adagrad": _PUBLISHED | {"optimizer": "adagrad", "learning_rate": None},
    "published": _PUBLISHED,  # Its dense Adam step updates the whole vocabulary, so it is slow.
}


def main(
    similarity_directory: Path,
    texts: list[Path],
    epochs: int = 2,
    recipe: Annotated[list[str] | None, typer.Option(help="By default, all recipes.")] = None,
) -> None:
    print("| Tokens | Recipe | Cosine or correlation | Normalized overlap | Volume | CPU s |")
    print("|---|---|---|---|---|---|")
    for text in texts:
        for name in recipe or RECIPES:
            start_time = time.process_time()
            settings = RECIPES[name] | {"epochs": epochs}
            model = wordshapes.train(text, tokenize={"format": "wikiextractor"}, **settings)
            cpu_seconds = time.process_time() - start_time
            results = [wordshapes.evaluate(model, path) for path in similarity_directory.iterdir()]
            scores = [
                f"{fmean(spearmanr(r.items['gold'], r.items[column])[0] for r in results):.3f}"
                if column in results[0].items
                else ""
                for column in ("predicted", "overlap", "published")
            ]
            cells = f"{model.counts.sum():,}", name, *scores, f"{cpu_seconds:.0f}"
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
