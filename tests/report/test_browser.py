"""The page in headless Chromium: at desktop and phone widths, and in print."""

import os
import re
import shutil
from itertools import combinations

import pytest

from wordshapes.core.settings import Params
from wordshapes.evaluation import neighbor_index
from wordshapes.report.page import write_report
from wordshapes.report.results import Results
from wordshapes.storage.files import read_json

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
requires_chromium = pytest.mark.skipif(
    not (CHROMIUM and shutil.which("chromedriver")), reason="needs Chromium and ChromeDriver"
)
pytestmark = [pytest.mark.slow, requires_chromium]
SCRIPT_WORD = "<script>alert(1)</script>"
PRINT_WIDTH = 725  # in pixels, between the margins of an A4 page
FIND_LAYOUT_ERRORS = """
const errors = [], pageWidth = document.documentElement.clientWidth;
const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
while (walker.nextNode()) {
  const node = walker.currentNode.parentElement, matrix = node.getScreenCTM?.() ?? {a: 1, b: 0};
  const size = parseFloat(getComputedStyle(node).fontSize) * Math.hypot(matrix.a, matrix.b);
  if (walker.currentNode.data.trim() && node.checkVisibility() && size < 8.99)
    errors.push(`small: ${size} px in ${node.closest("[id]:not(g)").id}`);
}
for (const node of document.querySelectorAll("table, td, th")) {
  if (node.getBoundingClientRect().right > pageWidth || node.scrollWidth > node.clientWidth + 1)
    errors.push(`clipped: ${node.closest("table").id}`);
}
for (const svg of document.querySelectorAll("figure svg")) {
  const frame = svg.getBoundingClientRect(), labels = [...svg.querySelectorAll("text")];
  const boxes = labels.map((label) => label.getBoundingClientRect());
  const getOverlap = (a, b, low, high) => Math.min(a[high], b[high]) - Math.max(a[low], b[low]);
  boxes.forEach((box, index) => {
    const location = `${labels[index].textContent} in ${svg.closest("figure").id}`;
    const isTruncated = getOverlap(box, frame, "left", "right") < box.width - 2;
    if (isTruncated) errors.push(`truncated: ${location}`);
    // A text's bounding box is a third taller than its glyphs.
    const overlapsBox = (other) => getOverlap(box, other, "left", "right") > 2
      && getOverlap(box, other, "top", "bottom") > Math.min(box.height, other.height) / 3;
    if (boxes.slice(0, index).some(overlapsBox)) errors.push(`overlapping: ${location}`);
  });
}
for (const table of document.querySelectorAll("table"))
  if (!table.checkVisibility()) errors.push(`hidden: ${table.id}`);
if (document.documentElement.scrollWidth > pageWidth) errors.push("horizontal overflow");
return [...new Set(errors)];
"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = CHROMIUM
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync "
    flags += "--disable-background-networking --disable-component-update"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    profile = f"--user-data-dir={tmp_path_factory.mktemp('profile')}"
    for flag in *flags.split(), profile, "--host-resolver-rules=MAP * ~NOTFOUND":
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    service = webdriver.ChromeService(shutil.which("chromedriver"))
    with webdriver.Chrome(options, service) as browser:
        yield browser


@pytest.fixture
def open_page(browser, page_html, tmp_path):
    """A function that opens index.html without its sibling files. The console must stay empty."""

    def open_page(width=1280, media="screen", scripts_enabled=True, html=page_html):
        size = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        browser.execute_cdp_cmd("Emulation.setScrollbarsHidden", {"hidden": True})
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": media})
        browser.execute_cdp_cmd(
            "Emulation.setScriptExecutionDisabled", {"value": not scripts_enabled}
        )
        (tmp_path / "index.html").write_text(html, encoding="utf-8")
        browser.get((tmp_path / "index.html").as_uri())

    yield open_page
    assert browser.get_log("browser") == []


def get_texts(browser, selector):
    script = "return [...document.querySelectorAll(arguments[0])].map(node => node.textContent)"
    return browser.execute_script(script, selector)


def type_text(browser, element_id, text):
    browser.find_element("id", element_id).clear()
    browser.find_element("id", element_id).send_keys(text)


@pytest.mark.parametrize(
    "width, media", [(1280, "screen"), (390, "screen"), (PRINT_WIDTH, "print")]
)
def test_page_has_no_layout_errors(browser, open_page, width, media):
    open_page(width, media)
    if media == "screen":  # The print style sheet must expand <details> without this.
        browser.execute_script(
            "for (const d of document.querySelectorAll('details')) d.open = true"
        )
    assert browser.execute_script(FIND_LAYOUT_ERRORS) == []


def test_layout_check_detects_each_error_type(browser, open_page, page_html):
    broken_style = (
        "<style>td {white-space: pre} svg {min-width: 0 !important; width: 99px !important}"
    )
    broken_style += " [id^=figure-word-map] text {font-size: 90px !important}"
    open_page(
        390, html=page_html.replace("<body>", f'<body>{broken_style}</style><img src="a.png">')
    )
    error_types = {error.partition(":")[0] for error in browser.execute_script(FIND_LAYOUT_ERRORS)}
    assert {"small", "clipped", "hidden", "truncated", "overlapping"} <= error_types
    assert "Content Security Policy" in browser.get_log("browser")[0]["message"]


@pytest.mark.parametrize("width", [1280, 390])
def test_word_search_shows_neighbors_in_every_model(browser, open_page, full_study, width):
    open_page(width)
    models = [full_study.build_model(0.2), full_study.build_model(0.2, shape="boxes")]
    for query, word in (" ＷORD7", "word7"), ("京都", "京都"), (SCRIPT_WORD, SCRIPT_WORD):
        type_text(browser, "word", query)
        expected = [neighbor for model in models for neighbor, _ in model.most_similar(word, 8)]
        assert get_texts(browser, "#neighbors li button")[:16] == expected
        assert get_texts(browser, ".box b")[:3] == expected[8:11]
    browser.find_element("css selector", "#neighbors li button").click()
    assert get_texts(browser, "#word-status") == [f"Near “{expected[0]}”:"]

    type_text(browser, "word", "word54")
    answers = full_study.build_model(0.2, resample_count=3).recurrence("word54", 8)
    expected = [f"{score:.2f} · {3 * fraction:.0f}/3" for _, score, fraction in answers]
    assert get_texts(browser, "#neighbors li small")[:8] == expected
    assert "Not in its vocabulary" in get_texts(browser, "#neighbors > div")[2]
    type_text(browser, "word", "wor")
    assert get_texts(browser, "#word-status button")[0] == "word0" and not get_texts(
        browser, ".box"
    )


def test_missing_word_shows_suggestions_reason_and_hint(browser, open_page):
    open_page(390)
    type_text(browser, "word", "wrod17")
    assert get_texts(browser, "#word-status button")[0] == "word17"
    assert re.search("in no model's vocabulary.*min_count", get_texts(browser, "#word-status")[0])
    type_text(browser, "word", "京都word3")
    assert get_texts(browser, "#word-status button")[:2] == ["京都", "word3"]
    browser.find_element("css selector", "#word-status button").click()
    assert get_texts(browser, "#word-status") == ["Near “京都”:"]


def test_every_neighbor_link_opens_an_entry(browser, open_page, study, monkeypatch):
    monkeypatch.setattr(neighbor_index, "MAX_INDEXED_WORDS", 20)
    study.add_model("model", 0.2, benchmarks={})
    write_report(Results.read(Params(study.params), study.root / "data/scores"), study.root)
    open_page(html=(study.root / "index.html").read_text("utf-8"))
    type_text(browser, "word", "京都")
    links, rare_words = (get_texts(browser, f"#neighbors li {tag}") for tag in ("button", "span"))
    assert links and len(links + rare_words) == 8
    for index, word in enumerate(links):
        type_text(browser, "word", "京都")
        browser.find_elements("css selector", "#neighbors li button")[index].click()
        assert get_texts(browser, "#word-status") == [f"Near “{word}”:"]
    type_text(browser, "word", rare_words[0])
    [status] = get_texts(browser, "#word-status")
    assert "too rare for this page, which has the 20 commonest of the 60 words" in status
    assert f"wordshapes similar data/models/model {rare_words[0]}" in status
    assert "京都" in get_texts(browser, "#word-status p")[-2]


@pytest.mark.parametrize("scripts_enabled", [True, False])
def test_downloads_are_embedded_in_page(
    browser, open_page, report_files, tmp_path_factory, scripts_enabled
):
    from selenium.webdriver.support.wait import WebDriverWait

    directory = tmp_path_factory.mktemp("downloads")
    behavior = {"behavior": "allow", "downloadPath": str(directory)}
    browser.execute_cdp_cmd("Browser.setDownloadBehavior", behavior)
    open_page(scripts_enabled=scripts_enabled)
    for path in (
        "tables/controls.csv",
        "tables/controls.tex",
        "figures/loss.svg",
        "figures/loss.pdf",
    ):
        file = directory / path.partition("/")[2]
        browser.find_element("css selector", f"a[download='{file.name}']").click()
        WebDriverWait(browser, timeout=60, poll_frequency=0.05).until(
            lambda _, file=file: file.exists() and file.stat().st_size
        )
        assert file.read_bytes() == report_files[f"report/{path}"]


def test_contrast_without_discoveries_shows_notice(browser, open_page):
    open_page()
    text = browser.find_element("id", "contrasts").text
    assert "No word differs in null" in text and "Words that differ in null" not in text
    assert "Words that differ in eras" in text


def test_overlapping_arcs_have_distinct_levels(browser, open_page):
    open_page(390)
    browser.find_element("id", "probe").send_keys("labelled")
    script = """
    document.querySelectorAll("#sentences button")[arguments[0]].click();
    return [...document.querySelectorAll("#tree svg")].map((svg) =>
      [...svg.querySelectorAll("path[fill=none]")].map((path) => path.getAttribute("d")));
    """
    for index in range(10):
        for paths in browser.execute_script(script, index):
            # Each arc's vertical segment: its x, and the y of each end.
            segments = re.findall(r"(\S+) (\S+)V(\S+)Q", "\n".join(paths))
            segments = [(float(x), *sorted(map(float, ends))) for x, *ends in segments]
            assert len(segments) == len(paths) - 1  # The root's line is horizontal.
            for (x, top, bottom), (other_x, other_top, other_bottom) in combinations(segments, 2):
                assert abs(x - other_x) > 5.9 or bottom < other_top or other_bottom < top
        assert browser.execute_script("return document.documentElement.scrollWidth") <= 390


def test_sentences_are_searchable_and_sorted_by_error_count(browser, open_page, full_study):
    open_page(390)
    browser.find_element("id", "probe").send_keys("labelled")
    browser.find_element("id", "more").click()
    items = read_json(full_study.root / "data/scores/probes/labelled/items.json")
    error_counts = [
        length - correct
        for length, correct in zip(*map(items["probe"].get, ["length", "attached"]), strict=True)
    ]
    displayed_counts = [int(text.split()[0]) for text in get_texts(browser, "#sentences small")]
    assert displayed_counts == sorted(error_counts, reverse=True)
    assert len(get_texts(browser, "#tree path[stroke-dasharray='5 3']")) == max(error_counts)

    type_text(browser, "sentence", "test-33")
    assert get_texts(browser, "#tree p") == [f"{error_counts[33]} wrong arcs test-33"]
    type_text(browser, "sentence", "".join(items["words"][0][:9]))
    lines = get_texts(browser, "#tree li")
    assert len(lines) == 40 and all(map(str.startswith, lines, items["words"][0], strict=False))


def test_page_is_readable_without_javascript(browser, open_page):
    open_page(scripts_enabled=False)
    text = browser.find_element("tag name", "body").text
    assert "has the highest mean Spearman" in text and "Sample queries" in text
    assert "Turn scripts on" in text and "Look up a word" not in text
