"""Runs the manual's fenced blocks in a study of synthetic data, page by page.

`sh` and `python` blocks must succeed. A `yaml` block's entries join params.yaml, which must stay
valid. `<!-- not run: REASON -->` on the line above skips a block. The tutorial has a test
of its own.
"""

import re
from itertools import groupby

import pytest
import yaml

from wordshapes.core.sections import SECTIONS
from wordshapes.core.settings import parse_params, read_params
from wordshapes.study.pin import TEMPLATE_DIRECTORY
from wordshapes.study.validation import find_type_errors, load_entry_type, validate_params

PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in TEMPLATE_DIRECTORY.glob("docs/*.md"))]
PAGES.remove("docs/tutorial.md")
BLOCK = re.compile(r"(<!-- not run: [^\n]+ -->\s*)?^( *)```(\w*)\n(.*?)^ *```$", re.M | re.S)


def list_blocks(page, run):
    matches = BLOCK.findall((TEMPLATE_DIRECTORY / page).read_text(encoding="utf-8"))
    return [
        (language, re.sub(f"(?m)^{indent}", "", text))
        for skip_comment, indent, language, text in matches
        if language in ("sh", "python", "yaml") and bool(skip_comment) != run
    ]


@pytest.mark.parametrize("page", [page for page in PAGES if list_blocks(page, run=True)])
def test_manual_examples_run(page, request):
    study = request.getfixturevalue("study" if page == "docs/experiments.md" else "full_study")
    for language, adjacent_blocks in groupby(
        list_blocks(page, run=True), key=lambda block: block[0]
    ):
        texts = [text for _, text in adjacent_blocks]
        if language == "python":
            (study.path / "example.py").write_text("\n".join(texts), encoding="utf-8")
            study.run("python example.py")
        else:
            for text in texts:
                output = study.run(text) if language == "sh" else add_entries(study, text)
                if "dvc exp show" in text:  # It succeeds even if it shows no metric.
                    assert re.search(r"\[dim-1\] .* -?\d\.\d+", output)


@pytest.mark.parametrize("page", PAGES)
def test_skipped_yaml_examples_have_valid_keys(page):
    for language, text in list_blocks(page, run=False):
        for section, entries in parse_params(text).items() if language == "yaml" else ():
            for name, entry in entries.items():
                assert (
                    list(find_type_errors(load_entry_type(section), entry, f"{section}.{name}"))
                    == []
                )


def add_entries(study, text):
    path = study.path / "params.yaml"
    params = yaml.safe_load(path.read_bytes())
    for section, entries in yaml.safe_load(text).items():
        params[section] = params.get(section, {}) | entries if section in SECTIONS else entries
    path.write_text(yaml.safe_dump(params, sort_keys=False))
    validate_params(read_params(path), study.path)
