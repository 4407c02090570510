"""data/corpora/<name>/vocab/ -> data/corpora/<name>/subsample/"""

from pathlib import Path

from wordshapes.core.settings import Params, parse_settings
from wordshapes.corpus.settings import SubsampleSettings
from wordshapes.corpus.subsample import write_subsample


def main(params: Params, name: str) -> None:
    settings = parse_settings(
        SubsampleSettings, params["corpora"][name].get("subsample", {}), f"corpora.{name}.subsample"
    )
    directory = Path("data/corpora", name)
    summary = write_subsample(directory / "vocab", directory / "subsample", settings)
    print(f"{name}: {summary}")
