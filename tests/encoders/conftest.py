import importlib
import shutil
from pathlib import Path

import pytest

from wordshapes.core.settings import Params
from wordshapes.storage.files import write_files
from wordshapes.study.plan import build_plan

ROOT = Path(__file__).parents[2]
STAGES = ("check_probes", "extract", "probe", "evaluate_probe")


@pytest.fixture
def run_stages(tmp_path, monkeypatch):
    """A function that runs `stages` for one encoder on 75 sentences, in a temporary study."""
    monkeypatch.syspath_prepend(ROOT)
    monkeypatch.chdir(tmp_path)
    shutil.copyfile(ROOT / "data/samples/treebank/dev.conllu", "trees.conllu")

    def run_stages(encoder, probe=None, stages=STAGES, **sections):
        params = {
            "seed": 0,
            "treebanks": {"x": {"path": "trees.conllu"}},
            "encoders": {"x": {"treebank": "x", **encoder}},
            "probes": {"x": {"encoder": "x", "epochs": 2, **(probe or {})}},
        }
        params = Params(params | sections)
        write_files(Path(), build_plan([Path("data/.plan/params/dependents.x")], params))
        for stage in ("treebank", *stages):
            importlib.import_module(f"stages.{stage}").main(params, "x")

    return run_stages
