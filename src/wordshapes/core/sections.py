"""The sections of params.yaml that hold named entries."""

from pathlib import Path
from typing import NamedTuple

from wordshapes.core.settings import Params

BENCHMARKS_DIRECTORY, SCORES_DIRECTORY = Path("data/benchmarks"), Path("data/scores")


class Section(NamedTuple):
    settings: str  # An entry's settings class, as MODULE:NAME relative to this package.
    key: str = ""  # The key by which other entries refer to an entry.
    directory: str = ""  # The parent of each entry's outputs, at which a `path` may point.
    scores: str = ""  # The subdirectory of data/scores/ and metrics/ for the entries' scores.


SECTIONS = {
    "downloads": Section("downloads.settings:DownloadSettings", directory="data/raw"),
    "corpora": Section("corpus.settings:CorpusSettings", key="corpus"),
    "benchmarks": Section("evaluation.settings:BenchmarkSettings"),
    # A model's type depends on its kind.
    "models": Section("training.registry:parse_model_settings", "", "data/models", "models"),
    "imports": Section(
        "embeddings.settings:ImportSettings", directory="data/models", scores="models"
    ),
    "contrasts": Section("contrasts.settings:ContrastSettings", scores="contrasts"),
    "treebanks": Section("treebank.settings:TreebankSettings", key="treebank"),
    "encoders": Section("encoders.settings:EncoderSettings", key="encoder", scores="encoders"),
    "probes": Section("probes.settings:ProbeSettings", key="probe", scores="probes"),
    "transfers": Section("probes.settings:TransferSettings", scores="transfers"),
    "minimal_pairs": Section("minimal_pairs.settings:MinimalPairSettings", scores="minimal_pairs"),
}
RESULT_KEYS = ("seed", *SECTIONS, "report")  # The top-level keys that affect the outputs.


def list_scored_entries(params: Params) -> dict[str, str]:
    """Map each scored entry of `params`, such as models/glove, to its section's name."""
    return {
        f"{section.scores}/{name}": section_name
        for section_name, section in SECTIONS.items()
        for name in (params.get(section_name) or () if section.scores else ())
    }
