"""The probe of a `minimal_pairs` entry, if it has one -> data/subspaces/<name>/"""

from pathlib import Path

from wordshapes.core.errors import UserError
from wordshapes.core.settings import Params, parse_settings
from wordshapes.minimal_pairs.settings import MinimalPairSettings
from wordshapes.storage.serialization import SavedModel


def main(params: Params, name: str) -> None:
    location = f"minimal_pairs.{name}"
    settings = parse_settings(MinimalPairSettings, params["minimal_pairs"][name], location)
    subspaces = SavedModel({}, {})
    if settings.probe:  # Otherwise the slow import of torch is not needed.
        from wordshapes.encoders.states import States
        from wordshapes.minimal_pairs.subspaces import compute_subspaces

        probe = SavedModel.read(Path("data/probes", settings.probe))
        states = States.open(Path("data/states", settings.encoder))
        try:
            subspaces = compute_subspaces(probe, states, settings)
        except UserError as error:
            raise UserError(f"{location}: {error}") from None
    subspaces.write(Path("data/subspaces", name))
