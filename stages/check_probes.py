"""Rejects the invalid settings of an encoder's probes and minimal pairs, before extraction."""

from pathlib import Path

from wordshapes.core.errors import UserError, suggest_choice
from wordshapes.core.settings import Params, parse_settings
from wordshapes.encoders.settings import EncoderSettings
from wordshapes.minimal_pairs.settings import MinimalPairSettings
from wordshapes.probes.groups import build_gold_groups
from wordshapes.probes.registry import list_label_tasks, load_task_classes
from wordshapes.probes.settings import ProbeSettings
from wordshapes.storage.files import read_json, write_files, write_json
from wordshapes.treebank.splits import load_split
from wordshapes.treebank.trees import parse_attributes


def main(params: Params, name: str) -> None:
    encoder = parse_settings(EncoderSettings, params["encoders"][name], f"encoders.{name}")
    dependents = read_json(Path("data/.plan/params", f"dependents.{name}"))
    probes = parse_settings(dict[str, ProbeSettings], dependents["probes"])
    for probe_name, probe in probes.items():
        _check_shape(probe, encoder, f"probes.{probe_name}")
        _check_annotation(probe, Path("data/treebanks", encoder.treebank), f"probes.{probe_name}")
    entries = parse_settings(dict[str, MinimalPairSettings], dependents["minimal_pairs"])
    digest = _check_minimal_pairs(entries, probes, encoder) if entries else None
    write_json(Path("data/probes/.encoders", name), digest)
    write_files(Path("data/states", name), {".checked": b"The encoder suits its probes.\n"})


def _check_shape(probe: ProbeSettings, encoder: EncoderSettings, location: str) -> None:
    ranks = [rank for rank in probe.ranks or () if rank != "full"]
    if probe.layers or ranks:  # Otherwise the slow import of torch is not needed.
        from wordshapes.encoders.encoder import check_layers, check_ranks
        from wordshapes.encoders.loading import read_encoder_shape

        shape = read_encoder_shape(encoder)
        available_layers = encoder.select_layers(shape.layer_count)
        check_layers(probe.layers or (), available_layers, f"{location}.layers")
        check_ranks(ranks, shape.width, f"{location}.ranks")


def _check_annotation(probe: ProbeSettings, treebank: Path, location: str) -> None:
    dev = load_split(treebank, "dev")
    try:
        build_gold_groups(dev, [0] * len(dev), probe.punctuation)
    except UserError as error:
        raise UserError(f"{location}: {error}") from None
    task_names = list_label_tasks(probe.tasks or ())
    train = load_split(treebank, "train") if task_names else []
    for name in task_names:
        if missing_annotation := load_task_classes([name])[name].find_missing_annotation(train):
            cells = {(c, cell) for s in train for c in ("feats", "misc") for cell in getattr(s, c)}
            names = {f"{column}.{key}" for column, cell in cells for key in parse_attributes(cell)}
            hint = suggest_choice(name, sorted({"upos", *names} - {name}))
            raise UserError(f"{location}.tasks: the treebank has no {missing_annotation}. {hint}")


def _check_minimal_pairs(
    entries: dict[str, MinimalPairSettings],
    probes: dict[str, ProbeSettings],
    encoder: EncoderSettings,
) -> str | None:
    """Return the digest of the model of `encoder`, if it can run all `entries`."""
    from wordshapes.encoders.language_model import LanguageModel
    from wordshapes.encoders.loading import compute_model_digest

    block_count = len(LanguageModel(encoder).blocks or ())
    for name, entry in entries.items():
        if entry.probe:
            probed_layers = probes[entry.probe].layers or encoder.layers or range(block_count)
            layers = sorted(layer for layer in probed_layers if layer < block_count)
            if not layers or not set(entry.layers or ()) <= set(layers):
                raise UserError(
                    f"minimal_pairs.{name}.layers: an intervention needs a layer that has a probe, "
                    f"and that a later block reads. Those layers are {layers}."
                )
    return compute_model_digest(encoder)
