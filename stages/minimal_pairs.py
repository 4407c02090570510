"""A language model, minimal pairs and subspaces -> data/scores/minimal_pairs/<name>/"""

from pathlib import Path

from wordshapes.core.errors import UserError
from wordshapes.core.settings import Params, parse_settings
from wordshapes.encoders.language_model import LanguageModel
from wordshapes.encoders.settings import EncoderSettings
from wordshapes.minimal_pairs.evaluation import evaluate_pairs
from wordshapes.minimal_pairs.reader import read_pairs
from wordshapes.minimal_pairs.settings import MinimalPairSettings
from wordshapes.storage.files import write_directory_atomically, write_json
from wordshapes.storage.serialization import SavedModel


def main(params: Params, name: str) -> None:
    location = f"minimal_pairs.{name}"
    settings = parse_settings(MinimalPairSettings, params["minimal_pairs"][name], location)
    encoder = parse_settings(EncoderSettings, params["encoders"][settings.encoder])
    subspaces = SavedModel.read(Path("data/subspaces", name)) if settings.probe else None
    try:
        pairs = read_pairs(settings)
        scores = evaluate_pairs(LanguageModel(encoder), pairs, settings, subspaces)
    except UserError as error:
        raise UserError(f"{location}: {error}") from None
    with write_directory_atomically(Path("data/scores/minimal_pairs", name)) as directory:
        for stem, record in scores._asdict().items():
            write_json(directory / f"{stem}.json", record, indent=None)
    write_json(Path("metrics/minimal_pairs", f"{name}.json"), scores.metrics)
