import re

from wordshapes.core.extensions import PACKAGE_DIRECTORY
from wordshapes.study.pin import TEMPLATE_DIRECTORY
from wordshapes.study.settings_reference import render_settings_reference


def test_settings_page_is_up_to_date():
    page = (TEMPLATE_DIRECTORY / "docs/settings.md").read_text(encoding="utf-8")
    assert page == render_settings_reference() + "\n", "wordshapes settings > docs/settings.md"


def test_settings_page_lists_every_environment_variable():
    sources = [
        path for path in PACKAGE_DIRECTORY.rglob("*.py") if path.name != "settings_reference.py"
    ]
    source = "".join(path.read_text(encoding="utf-8") for path in sources)
    used_names, documented_names = (
        set(re.findall(r"WORDSHAPES_\w+", text)) for text in (source, render_settings_reference())
    )
    assert used_names == documented_names
