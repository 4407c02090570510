"""Stored vectors -> probes for every task, layer and rank, in data/probes/<name>/"""

from pathlib import Path

from wordshapes.core.settings import Params, parse_seed, parse_settings
from wordshapes.encoders.states import States
from wordshapes.probes.settings import ProbeSettings
from wordshapes.probes.sweep import train_probes


def main(params: Params, name: str) -> None:
    settings = parse_settings(ProbeSettings, params["probes"][name], f"probes.{name}")
    states = States.open(Path("data/states", settings.encoder))
    seed = parse_seed(params["seed"])
    train_probes(states, settings, seed, Path("data/probes", name), f"probes.{name}")
