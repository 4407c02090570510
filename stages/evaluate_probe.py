"""Trained probes and their treebank's test split -> data/scores/probes/<name>/"""

from pathlib import Path

from wordshapes.core.settings import Params, parse_settings
from wordshapes.encoders.states import States
from wordshapes.probes.evaluation import evaluate_probe
from wordshapes.probes.settings import ProbeSettings
from wordshapes.storage.files import write_json
from wordshapes.storage.serialization import SavedModel


def main(params: Params, name: str) -> None:
    settings = parse_settings(ProbeSettings, params["probes"][name], f"probes.{name}")
    probe = SavedModel.read(Path("data/probes", name))
    states = States.open(Path("data/states", settings.encoder))
    directory = Path("data/scores/probes", name)
    metrics = evaluate_probe(probe, states, settings.punctuation, directory)
    write_json(Path("metrics/probes", f"{name}.json"), metrics)
