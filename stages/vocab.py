"""data/corpora/<name>/tokens/ and phrases/ -> data/corpora/<name>/vocab/"""

from pathlib import Path

from wordshapes.core.settings import Params, parse_settings
from wordshapes.corpus.settings import VocabSettings
from wordshapes.corpus.vocab import write_vocab


def main(params: Params, name: str) -> None:
    settings = parse_settings(
        VocabSettings, params["corpora"][name].get("vocab", {}), f"corpora.{name}.vocab"
    )
    directory = Path("data/corpora", name)
    summary = write_vocab(
        directory / "tokens", directory / "phrases", directory / "vocab", settings
    )
    print(f"{name}: {summary}")
