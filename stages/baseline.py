"""The scores of a treebank's probes -> its left-to-right baseline, in metrics/baselines/"""

from pathlib import Path
from typing import Any

from wordshapes.core.sections import SCORES_DIRECTORY
from wordshapes.core.settings import Params
from wordshapes.storage.files import read_json, write_json


def main(params: Params, name: str) -> None:
    by_punctuation: dict[str, dict[str, Any]] = {}
    for section in "probes", "transfers":
        for entry in params[section]:
            details = read_json(SCORES_DIRECTORY / section / entry / "details.json")
            if details["encoder"]["treebank"] == name:
                rule = details["settings"]["punctuation"]
                by_punctuation.setdefault(rule, {}).update(details["left_to_right"])
    # The default rule's scores have no prefix, so that they line up with the probes' scores.
    baseline = by_punctuation.pop("upos", {}) | by_punctuation
    write_json(Path("metrics/baselines", f"{name}.json"), baseline)
