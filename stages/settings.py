"""Checks params.yaml and the paths of the outputs -> data/.plan/"""

from pathlib import Path

from wordshapes.core.sections import BENCHMARKS_DIRECTORY, SCORES_DIRECTORY
from wordshapes.core.settings import Params
from wordshapes.storage.files import write_files, write_json
from wordshapes.study.outputs import delete_stale_outputs, protect_user_files
from wordshapes.study.plan import MANIFEST_PATH, build_plan
from wordshapes.study.references import REFERENCES_DIRECTORY, check_reference_dependencies
from wordshapes.study.repository import open_repository
from wordshapes.study.validation import validate_params

MARKER_CONTENT = b"params.yaml passed the settings stage.\n"
# If its cache held MARKER_CONTENT, DVC could restore this stage, and skip its checks and cleanup.
CACHED_MARKER_CONTENT = b"This file makes the directory exist.\n"


def main(params: Params) -> None:
    with open_repository() as repository:
        all_stages = repository.list_stages()
        stages = [stage for stage in all_stages if stage.command]
        validate_params(params, Path(), all_stages, repository.locked_hashes)
        check_reference_dependencies(params, {stage.command: stage.deps for stage in stages})
        protect_user_files(repository, stages)
        delete_stale_outputs(repository, {out for stage in all_stages for out in stage.outs})
    declarations = {
        stage.command: {
            "deps": [path.as_posix() for path in stage.deps],
            "params": stage.params,
            "outs": [path.as_posix() for path in stage.outs],
        }
        for stage in stages
    }
    write_json(MANIFEST_PATH, declarations)
    files = build_plan((dep for stage in stages for dep in stage.deps), params)
    for directory in BENCHMARKS_DIRECTORY, SCORES_DIRECTORY:
        files[directory / ".checked"] = MARKER_CONTENT
    for directory in Path("data/corpora"), REFERENCES_DIRECTORY / "imports":
        files[directory / ".checked"] = CACHED_MARKER_CONTENT
    write_files(Path(), files)
