"""format-1/ has a probe, and a model whose six vectors encode one sentence's tree exactly."""

import json
import os
import shutil
from pathlib import Path
from xml.etree import ElementTree

import conllu
import numpy as np
import pytest
from typer.testing import CliRunner

import wordshapes
from wordshapes.cli.main import build_app
from wordshapes.cli.parse import parse_sentences
from wordshapes.core.errors import UserError
from wordshapes.probes.drawing import (
    ERROR_COLOR,
    GOLD_COLOR,
    PREDICTED_COLOR,
    draw_undirected_svg,
    draw_undirected_tikz,
)
from wordshapes.probes.parser import Probe, load_probe
from wordshapes.probes.tokenizer import split_words
from wordshapes.probes.tree import Tree
from wordshapes.treebank.reader import read_trees

PROBE_DIRECTORY = Path(__file__).parent / "format-1/probe"
TEXT, HEADS = "The chef ran to town.", [2, 3, 0, 5, 3, 3]
OUTLINE = "ran\n├─ chef\n│  └─ The\n├─ town\n│  └─ to\n└─ .\n\n"
SPECIAL_WORDS = [
    "50%",
    "a_b",
    "R&D",
    "<script>",
    "#",
    "$x^2$",
    "\\end",
    "{~}",
    "猫",
    "New York",
    "_",
]


def run_parse_command(*arguments, text=None):
    app = build_app()
    return CliRunner().invoke(
        app, ["parse", str(PROBE_DIRECTORY), *arguments], text, catch_exceptions=False
    )


def find_elements(svg, tag):
    return list(ElementTree.fromstring(svg).iter(f"{{http://www.w3.org/2000/svg}}{tag}"))


def test_format_1_probe_parses():
    tree = wordshapes.load(PROBE_DIRECTORY).parse(TEXT)
    assert (tree.words, tree.heads) == (["The", "chef", "ran", "to", "town", "."], HEADS)
    assert tree.depths == pytest.approx([2, 1, 0, 2, 1, 1], abs=0.1)
    assert tree.distances[0] == pytest.approx([0, 1, 2, 4, 3, 3], abs=0.1)
    assert load_probe(PROBE_DIRECTORY).parse(["chef"]).heads == [0]


def test_command_reads_arguments_or_stdin():
    assert run_parse_command(TEXT).stdout == run_parse_command(*TEXT.split()).stdout == OUTLINE
    assert run_parse_command(text=f"\ufeff{TEXT}\r\n\r\n{TEXT}".encode()).stdout == OUTLINE * 2
    assert json.loads(run_parse_command(TEXT, "--json").stdout)["heads"] == HEADS
    assert (
        json.loads(run_parse_command(TEXT, "--json", "--tokenized").stdout)["words"][-1] == "town."
    )
    with pytest.raises(UserError, match="not UTF-8"):
        run_parse_command(text="café".encode("cp1252"))


def test_command_parses_pipe_by_line_and_file_in_batches(monkeypatch, capsys):
    text, batch_sizes, parse_inputs = f"{TEXT}\n".encode() * 3, [], Probe._parse_inputs

    def record_batch_size(probe, inputs, tasks):
        batch_sizes.append(len(inputs))
        return parse_inputs(probe, inputs, tasks)

    monkeypatch.setattr("wordshapes.cli.parse._BATCH_SIZE", 2)
    monkeypatch.setattr(Probe, "_parse_inputs", record_batch_size)
    assert run_parse_command(text=text).stdout == OUTLINE * 3
    read_fd, write_fd = os.pipe()
    os.write(write_fd, text)
    os.close(write_fd)
    with os.fdopen(read_fd) as pipe:
        monkeypatch.setattr("sys.stdin", pipe)
        parse_sentences(PROBE_DIRECTORY)
    assert capsys.readouterr().out == OUTLINE * 3
    assert batch_sizes == [2, 1, 1, 1, 1]


def test_command_draws_gold_trees_and_writes_every_format(tmp_path):
    gold = run_parse_command(TEXT, "--format", "conllu").stdout.replace("\t5\tdep", "\t3\tdep")
    (tmp_path / "gold.conllu").write_text(gold)
    output = run_parse_command(
        "--gold", str(tmp_path / "gold.conllu"), "--out", str(tmp_path / "out")
    ).stdout
    assert output == OUTLINE.replace("└─ to", "└─ to  (gold: under ran)")
    names = {"1.conllu", "1.svg", "1.tex", "1-distances.svg", "1-depths.svg"}
    assert {path.name for path in (tmp_path / "out").iterdir()} == names
    strokes = [
        arc.get("stroke") for arc in find_elements((tmp_path / "out/1.svg").read_text(), "path")
    ]
    assert [strokes.count(color) for color in (PREDICTED_COLOR, ERROR_COLOR, GOLD_COLOR)] == [
        4,
        1,
        5,
    ]


def test_special_characters_are_escaped_in_every_format(tmp_path):
    word_count = len(SPECIAL_WORDS)
    tree = Tree(
        SPECIAL_WORDS,
        list(range(word_count)),
        np.ones((word_count, word_count)),
        np.ones(word_count),
    )
    tree.write(tmp_path, "t")
    (sentence,) = read_trees(tmp_path / "t.conllu")
    assert (sentence.words, sentence.heads) == (SPECIAL_WORDS, tree.heads)
    for name in "t.svg", "t-distances.svg", "t-depths.svg":
        texts = find_elements((tmp_path / name).read_bytes(), "text")
        assert set(SPECIAL_WORDS) <= {text.text for text in texts}
    assert tree.tikz().splitlines()[2] == (
        r"{50\%} \& {a\_b} \& {R\symbol{38}D} \& {\textless{}script\textgreater{}} \& {\#} \& "
        r"{\$x\textasciicircum{}2\$} \& {\textbackslash{}end} \& {\{\textasciitilde{}\}} \& "
        r"{猫} \& {New York} \& {\_} \\"
    )


def test_control_characters_are_escaped_in_text_and_svg():
    tree = Tree(["\x1b[2J"], [0], np.zeros((1, 1)), np.zeros(1))
    assert "\x1b" not in str(tree)
    assert find_elements(tree.svg(), "text")[0].text == "\ufffd[2J"


def test_undirected_drawings_ignore_edge_direction():
    words = ["a", "b", "."]
    assert ERROR_COLOR not in draw_undirected_svg(words, [0, 1, 2], [2, 0, 1], [False, False, True])
    assert draw_undirected_tikz(words, [0, 1, 2], [2, 0, 1]).splitlines()[4:-1] == [
        r"\depedge[edge style={blue}]{1}{2}{}",
        r"\depedge[edge style={red, dashed}]{2}{3}{}",
        r"\depedge[edge below]{1}{2}{}",
        r"\depedge[edge below]{1}{3}{}",
    ]


@pytest.mark.parametrize(
    "text, words",
    [
        ("I am a hero !", "I am a hero !"),
        ("Dr. Lee's dog isn't here, is it?", "Dr. Lee 's dog is n't here , is it ?"),
        ('"Go (now)," she said...', '" Go ( now ) , " she said ...'),
        ("It’s 3.5% of 1,000 e-mails.”", "It ’s 3.5 % of 1,000 e-mails . ”"),
        ("He 's here , is n't he ...", "He 's here , is n't he ..."),
        ("R&D a_b <b> #1", "R&D a_b < b > # 1"),
        ("A well-known non-profit left the U.S.", "A well - known non-profit left the U.S ."),
        ("The U.S. dogs' vet cannot, at 5:30pm", "The U.S. dogs ' vet can not , at 5:30 pm"),
        ("See http://a.org/b-c, or a.b@c.com!!", "See http://a.org/b-c , or a.b@c.com !!"),
        ("नमस्ते दुनिया", "नमस्ते दुनिया"),
    ],
)
def test_split_words_follows_ud_conventions(text, words):
    assert split_words(text) == words.split()


@pytest.mark.slow
def test_split_words_matches_most_ewt_test_sentences(public_data):
    text = (public_data / "ud/en_ewt/en_ewt-ud-test.conllu").read_text(encoding="utf-8")
    matches = [
        split_words(sentence.metadata["text"])
        == [w["form"] for w in sentence if type(w["id"]) is int]
        for sentence in conllu.parse(text)
    ]
    assert len(matches) == 2077 and np.mean(matches) >= 0.92


def test_conllu_has_unique_ids_text_and_spacing():
    text = "It doesn't cost $5, or 20% more—a well-known fact."
    first, second = conllu.parse(run_parse_command("-f", "conllu", text=f"{text}\n{TEXT}").stdout)
    assert first.metadata == {"sent_id": "1", "text": text}
    assert second.metadata == {"sent_id": "2", "text": TEXT}
    assert [(word["id"], word["form"]) for word in first[1:4]] == [
        ((2, "-", 3), "doesn't"),
        (2, "does"),
        (3, "n't"),
    ]
    unspaced_words = [word["form"] for word in first if word["misc"] == {"SpaceAfter": "No"}]
    assert unspaced_words == ["$", "5", "20", "more", "—", "well", "-", "fact"]
    assert {word["upos"] for word in second} == {"X"}  # UD does not allow `_`.


def test_conllu_rows_reconstruct_any_text():
    fragments = [
        *"aAsS05 .,-'’\"()$_/@:!é\t",
        "n't",
        "'s",
        "Dr.",
        "www.",
        ".com",
        "cannot",
        "\u200d",
    ]
    for indices in np.random.default_rng(0).integers(len(fragments), size=(500, 12)):
        text = " ".join("".join(fragments[index] for index in indices).split())
        words = split_words(text)
        output = Tree(words, list(range(len(words))), text=text).conllu()
        _, comment, *lines = output.strip().split("\n")
        rebuilt_text, last_id = "", 0
        for word_id, form, *_, misc in (line.split("\t") for line in lines):
            if int(end_id := word_id.rpartition("-")[2]) > last_id:
                rebuilt_text, last_id = rebuilt_text + form + " " * (misc == "_"), int(end_id)
        assert (comment, rebuilt_text, last_id) == (f"# text = {text}", f"{text} ", len(words))


@pytest.mark.parametrize("unit", ["!", ")", "(", "a-", "1.", "n't"])
def test_oversized_text_is_rejected_before_tokenization(unit, monkeypatch):
    assert "".join(split_words(unit * 5000)) == unit * 5000
    monkeypatch.delattr("wordshapes.probes.parser.split_words")
    with pytest.raises(UserError, match="at most 20,000 characters"):
        load_probe(PROBE_DIRECTORY).parse(unit * 1_000_000)


@pytest.mark.parametrize("invalid", [None, float("nan"), "", ["chef", None], b"chef"])
def test_parse_all_reports_index_of_invalid_sentence(invalid):
    with pytest.raises(UserError, match=r"sentences\[1\]: A sentence must"):
        load_probe(PROBE_DIRECTORY).parse_all([TEXT, invalid])


def test_parser_rejects_invalid_length_word_model_and_missing_encoder(tmp_path):
    for words in "  ", ["word"] * 2001:
        with pytest.raises(UserError, match="1 to 2,000 words"):
            load_probe(PROBE_DIRECTORY).parse(words)
    with pytest.raises(UserError, match="is a word model"):
        load_probe(PROBE_DIRECTORY.with_name("model"))
    with pytest.raises(UserError, match="needs its encoder, which is not at .* no hub id"):
        load_probe(shutil.copytree(PROBE_DIRECTORY, tmp_path / "probe")).parse(TEXT)
