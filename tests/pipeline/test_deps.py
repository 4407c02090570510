"""DVC does not trace imports or reads, so each stage must declare everything that it uses."""

import json
from pathlib import Path

import yaml

from wordshapes.core.extensions import PACKAGE_DIRECTORY
from wordshapes.core.sections import RESULT_KEYS, SECTIONS
from wordshapes.storage.code_digest import find_reachable_modules
from wordshapes.study.pin import TEMPLATE_DIRECTORY
from wordshapes.study.plan import PLAN_DIRECTORY

PIPELINE = yaml.safe_load((TEMPLATE_DIRECTORY / "dvc.yaml").read_bytes())


def iterate_stage_logs(full_template, site_directory):
    """Yield each stage with its usage log, except `settings`, which depends on everything."""
    locked_stages = yaml.safe_load((full_template.path / "dvc.lock").read_bytes())["stages"]
    assert {name.partition("@")[0] for name in locked_stages} == set(PIPELINE["stages"])
    del locked_stages["settings"]
    for name, stage in locked_stages.items():
        log = site_directory / (stage["cmd"].removeprefix("wordshapes stage ") + ".json")
        yield name, stage, json.loads(log.read_bytes())


def list_plan_files(stage, group):
    paths = (Path(dep["path"]) for dep in stage["deps"])
    return [path.name for path in paths if path.parent == PLAN_DIRECTORY / group]


def test_every_section_has_an_empty_default():
    assert [name for part in PIPELINE["vars"] for name in part] == list(SECTIONS)


def test_code_digest_covers_every_imported_module(full_template, site_directory):
    for name, stage, usage in iterate_stage_logs(full_template, site_directory):
        files = {
            file for file in map(Path, usage["files"]) if file.is_relative_to(PACKAGE_DIRECTORY)
        }
        ((module, _, kind),) = (code.partition(".") for code in list_plan_files(stage, "code"))
        digested_files = find_reachable_modules(TEMPLATE_DIRECTORY / f"stages/{module}.py", kind)
        files = {file for file in files if file.stat().st_size}
        assert files or module in ("baseline", "references"), name  # The runner imports theirs.
        assert files - {*digested_files} <= {PACKAGE_DIRECTORY / "core/progress.py"}, name


def test_stage_declares_every_param_that_it_reads(full_template, site_directory):
    for name, stage, usage in iterate_stage_logs(full_template, site_directory):
        declared_keys = [
            *stage.get("params", {}).get("params.yaml", ()),
            *list_plan_files(stage, "params"),
        ]
        if "study" in declared_keys:
            declared_keys = RESULT_KEYS
        assert usage["params"] or name.endswith("_references"), name
        for key in usage["params"]:
            assert any(
                f"{key}.".startswith(f"{declared_key}.") for declared_key in declared_keys
            ), (
                name,
                key,
            )
