"""Tables of the data sizes, settings and library versions that produced the scores."""

import hashlib
from collections.abc import Mapping
from typing import Any

from wordshapes.core.sections import SECTIONS
from wordshapes.core.settings import Settings, parse_settings
from wordshapes.corpus.settings import CorpusSettings
from wordshapes.report.results import Results
from wordshapes.report.tables.cells import Row
from wordshapes.report.tables.table import Table
from wordshapes.treebank.settings import TreebankSettings

# A scored entry records its defaults. The entries of these sections are parsed to get theirs.
_SCHEMAS: dict[str, type[Settings]] = {"corpora": CorpusSettings, "treebanks": TreebankSettings}


def build_tables(results: Results) -> list[Table]:
    """Return the tables of data sizes, settings, downloads and versions for `results`."""
    builders = _build_data_table, _build_settings_table, _build_download_table, _build_version_table
    return [build_table(results) for build_table in builders]


def _build_data_table(results: Results) -> Table:
    rows: list[Row] = []
    for name, (_, _, model) in results.models.items():
        size = f"{model['vocabulary']:,} words in {model['dim']} dimensions"
        if model["tokens"]:
            size += f", from {model['tokens']:,} tokens of these words"
        rows.append([name, model["settings"].get("corpus", "imported"), size])
    for name, (_, _, probe) in results.probes.items():
        size = ", ".join(f"{count:,} {split}" for split, count in probe["sentences"].items())
        if hub := probe["hub"]:
            size += f"; the encoder is {hub['id']} at revision {hub['revision']}"
        rows.append([name, probe["encoder"]["treebank"], f"sentences: {size}"])
    return Table("data", "Data", "What each entry learnt from.", ["entry", "data", "size"], rows)


def _build_settings_table(results: Results) -> Table:
    rows = [["seed", "", str(results.params["seed"])]]
    for title, section in SECTIONS.items():
        for name, settings in results.params[title].items() if title != "downloads" else ():
            if scores := results.scores.get(f"{section.scores}/{name}"):
                settings = settings | scores.details["settings"]
            elif title in _SCHEMAS:
                settings = parse_settings(_SCHEMAS[title], settings).model_dump(mode="json")
            rows.append([title, name, _format_yaml(settings)[1:-1]])
    caption = (
        "From params.yaml. All but the benchmarks include the defaults that were used. A corpus "
        "without a subsampling threshold uses 0.0001, or 1 / its number of words if that is more."
    )
    return Table("settings", "Entries", caption, ["section", "entry", "settings"], rows)


def _build_download_table(results: Results) -> Table:
    rows = [
        [name, file, _format_yaml(source)[1:-1]]
        for name, settings in results.params["downloads"].items()
        for file, source in (settings.get("files") or {"": settings}).items()
    ]
    header = ["entry", "file", "source"]
    return Table("downloads", "Downloads", "From params.yaml.", header, rows, is_collapsed=True)


def _build_version_table(results: Results) -> Table:
    rows = []
    for entry, scores in results.scores.items():
        details: Mapping[str, Any] = scores.details
        if provenance := details.get("made_with"):
            content = (results.directory / entry / "details.json").read_bytes()
            versions = ", ".join(map(" ".join, provenance["versions"].items()))
            digest = hashlib.md5(content).hexdigest()[:12]  # a prefix of the hash in dvc.lock
            rows.append([entry, digest, provenance["device"], provenance["precision"], versions])
    caption = (
        "To find the commit of an entry's scores, run git log -S ID -- dvc.lock in the study. The "
        "same settings give the same bytes on one machine, device and set of versions."
    )
    header = ["entry", "ID", "device", "precision", "versions"]
    return Table("versions", "Versions", caption, header, rows)


def _format_yaml(value: Any) -> str:
    """Return `value` in YAML's flow style, omitting the keys whose value is None."""
    if isinstance(value, Mapping):
        pairs = (f"{key}: {_format_yaml(item)}" for key, item in value.items() if item is not None)
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_format_yaml, value)) + "]"
    return str(value).lower() if isinstance(value, bool) else str(value)
