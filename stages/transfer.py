"""Trained probes and another treebank's test split -> data/scores/transfers/<name>/"""

from pathlib import Path

from wordshapes.core.settings import Params, parse_settings
from wordshapes.encoders.states import States
from wordshapes.probes.evaluation import check_transfer, evaluate_probe
from wordshapes.probes.settings import TransferSettings
from wordshapes.storage.files import write_json
from wordshapes.storage.serialization import SavedModel


def main(params: Params, name: str) -> None:
    settings = parse_settings(TransferSettings, params["transfers"][name], f"transfers.{name}")
    probe = SavedModel.read(Path("data/probes", settings.probe))
    states = States.open(Path("data/states", settings.encoder))
    check_transfer(probe, states, f"transfers.{name}.encoder")
    directory = Path("data/scores/transfers", name)
    metrics = evaluate_probe(probe, states, settings.punctuation, directory, is_transfer=True)
    write_json(Path("metrics/transfers", f"{name}.json"), metrics)
