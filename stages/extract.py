"""An encoder and a treebank -> one vector a word and layer, in data/states/<name>/"""

from pathlib import Path

from wordshapes.core.settings import Params, parse_settings
from wordshapes.encoders.extraction import extract_states
from wordshapes.encoders.settings import EncoderSettings
from wordshapes.storage.files import write_directory_atomically
from wordshapes.treebank.splits import SPLITS, load_split


def main(params: Params, name: str) -> None:
    settings = parse_settings(EncoderSettings, params["encoders"][name], f"encoders.{name}")
    treebank = {
        split: load_split(Path("data/treebanks", settings.treebank), split) for split in SPLITS
    }
    with write_directory_atomically(Path("data/states", name)) as directory:
        extract_states(settings, treebank, directory)
