"""Follows docs/tutorial.md on its real data. A `text` block is the output of the block before it.

A line of `...` stands for any lines. Processors round differently, so a score may differ in its
last digits, and rows whose scores are that close may swap.
"""

import re

import pytest

from wordshapes.study.pin import TEMPLATE_DIRECTORY

BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.M | re.S)
APPROXIMATE_NUMBER = re.compile(
    r"-?\d+\.\d+|\d[\d,]*(?= of )"
)  # A score, or a count based on scores.


def test_tutorial_output_matches_its_commands(empty_directory):
    study, checked_count = empty_directory, 0
    for language, text in BLOCK.findall(
        (TEMPLATE_DIRECTORY / "docs/tutorial.md").read_text("utf-8")
    ):
        match language:
            case "yaml":
                (study.path / "params.yaml").write_text(text)
            case "python":
                actual = study.run(f"python - <<'END'\n{text}END")
            case "sh":
                actual = study.run(text)
                study.path = study.path.joinpath(*re.findall("(?m)^cd (.+)", text))
            case "text":
                assert matches_output(text, actual), (
                    f"The page shows:\n{text}\nIt printed:\n{actual}"
                )
                checked_count += 1
    assert checked_count >= 7
    assert (study.path / "economy.png").read_bytes().startswith(b"\x89PNG")
    assert study.has_clean_worktree()


@pytest.mark.parametrize(
    "actual, expected",
    [
        ("1,289 of 2,015\n0.7492 2/5 a\n0.7490 0/5 b\n0.70 1/5 c", True),
        ("1,291 of 2,015\n0.7491 0/5 b\n0.7489 2/5 a\n0.71 1/5 c", True),
        ("1,189 of 2,015\n0.7492 2/5 a\n0.7490 0/5 b\n0.70 1/5 c", False),
        ("1,289 of 2,016\n0.7492 2/5 a\n0.7490 0/5 b\n0.70 1/5 c", False),
        ("1,289 of 2,015\n0.7592 2/5 a\n0.7490 0/5 b\n0.70 1/5 c", False),
        ("1,289 of 2,015\n0.7492 3/5 a\n0.7490 0/5 b\n0.70 1/5 c", False),
        ("1,289 of 2,015\n0.7492 2/5 a\n0.7490 0/5 x\n0.70 1/5 c", False),
        ("1,289 of 2,015\n0.7492 2/5 a\n0.70 1/5 c\n0.7490 0/5 b", False),
        ("1,289 of 2,015\n0.7492 2/5 a\n0.7490 0/5 b", False),
        ("1,289 of 2,015\n0.7492 2/5 a\n0.7490 0/5 b\n0.70 1/5 c\nmore", False),
    ],
)
def test_output_comparison_tolerates_only_rounding(actual, expected):
    documented_output = "...\n1,289 of 2,015\n0.7492 2/5 a\n0.7490 0/5 b\n0.70 1/5 c"
    assert matches_output(documented_output, f"Running\n{actual}") == expected


def matches_output(documented_output, actual):
    def match_lines(documented_output, actual):
        if documented_output[:1] == ["..."]:
            return any(
                match_lines(documented_output[1:], actual[skip:]) for skip in range(len(actual) + 1)
            )
        if "..." not in documented_output:
            return match_rows(documented_output, actual)
        end = documented_output.index("...")
        return match_rows(documented_output[:end], actual[:end]) and match_lines(
            documented_output[end:], actual[end:]
        )

    return match_lines(documented_output.splitlines(), actual.splitlines())


def match_rows(documented_output, actual):
    return len(documented_output) == len(actual) and all(
        are_close(APPROXIMATE_NUMBER.findall(row)[:1], APPROXIMATE_NUMBER.findall(actual_row)[:1])
        and any(match_row(row, other) for other in actual)
        for row, actual_row in zip(documented_output, actual, strict=True)
    )


def match_row(a, b):
    is_same_text = APPROXIMATE_NUMBER.sub("#", a).split() == APPROXIMATE_NUMBER.sub("#", b).split()
    return is_same_text and are_close(APPROXIMATE_NUMBER.findall(a), APPROXIMATE_NUMBER.findall(b))


def are_close(documented_output, actual):
    """Return whether the numbers agree within 0.3%, or one unit of the last digit."""
    return len(documented_output) == len(actual) and all(
        float(b.replace(",", ""))
        == pytest.approx(float(a.replace(",", "")), rel=0.003, abs=get_precision(a) * 1.01)
        for a, b in zip(documented_output, actual, strict=True)
    )


def get_precision(number):
    return 10.0 ** -len(number.partition(".")[2]) if "." in number else 0
