"""data/corpora/<name>/tokens/ -> data/corpora/<name>/phrases/"""

from pathlib import Path

from wordshapes.core.settings import Params, parse_settings
from wordshapes.corpus.phrases import write_phrases
from wordshapes.corpus.settings import TokenizeSettings


def main(params: Params, name: str) -> None:
    settings = parse_settings(
        TokenizeSettings, params["corpora"][name].get("tokenize", {}), f"corpora.{name}.tokenize"
    )
    directory = Path("data/corpora", name)
    summary = write_phrases(directory / "tokens", directory / "phrases", settings)
    print(f"{name}: {summary}")
