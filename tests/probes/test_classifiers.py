"""The head, relation and UPOS tasks, with their control tasks and baselines."""

import itertools
import json
import sys
from dataclasses import replace
from xml.etree import ElementTree

import h5py
import numpy as np
import pytest
import torch
from typer.testing import CliRunner

import wordshapes
from wordshapes.cli.main import build_app
from wordshapes.core.errors import UserError
from wordshapes.corpus import japanese
from wordshapes.encoders.extraction import extract_states
from wordshapes.encoders.settings import EncoderSettings
from wordshapes.encoders.states import States
from wordshapes.probes.arborescence import decode_arborescences
from wordshapes.probes.baselines import score_baselines
from wordshapes.probes.drawing import ERROR_COLOR
from wordshapes.probes.evaluation import evaluate_probe
from wordshapes.probes.grid import GridScorer
from wordshapes.probes.groups import build_gold_groups, group_by_length
from wordshapes.probes.registry import load_saved_tasks, load_task_classes
from wordshapes.probes.scoring import summarize_scores
from wordshapes.probes.settings import ProbeSettings
from wordshapes.probes.sweep import train_probes
from wordshapes.probes.tasks.head import Head
from wordshapes.probes.tasks.relation import Relation
from wordshapes.probes.tasks.upos import Upos
from wordshapes.probes.tokenizer import split_words
from wordshapes.storage.files import read_json
from wordshapes.storage.serialization import SavedModel
from wordshapes.treebank.trees import Sentence

TASKS = [task_class() for task_class in load_task_classes().values()]
TEXT = "The chef ran to town."
SENTENCE = Sentence(
    ["The", "chef", "ran", "to", "town", "."],
    [2, 3, 0, 5, 3, 3],
    ["det", "nsubj", "root", "case", "obl:to", "punct"],
    ["DET", "NOUN", "VERB", "ADP", "NOUN", "PUNCT"],
    ["_"] * 6,
)
OUTLINE = """ran  root VERB
├─ chef  nsubj NOUN
│  └─ The  det DET
├─ town  obl NOUN
│  └─ to  case ADP
└─ .  punct PUNCT

"""
GOLD_CONLLU = """# sent_id = a
# a remark
1-2\tThechef\t_\t_\t_\t_\t_\t_\t_\t_
1\tThe\tthe\tPRON\tDT\t_\t3\tdet\t3:det\t_
2\tchef\tchef\tNOUN\tNN\t_\t3\tobj\t3:obj\t_
3\tran\trun\tVERB\tVBD\tTense=Past\t0\troot\t0:root\t_
3.1\tgo\tgo\tVERB\t_\t_\t_\t_\t3:conj\t_
4\tto\tto\tADP\tIN\t_\t5\tcase\t5:case\t_
5\ttown\ttown\tNOUN\tNN\t_\t3\tobl:to\t3:obl\tSpaceAfter=No
6\t.\t.\tPUNCT\t.\t_\t3\tpunct\t3:punct\t_

"""


def train_and_score(states, directory, **settings):
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("WORDSHAPES_CHECKPOINTS", str(directory / "checkpoints"))
        train_probes(states, ProbeSettings(encoder="", **settings), 0, directory / "probe")
    evaluate_probe(SavedModel.read(directory / "probe"), states, "form", directory / "scores")
    return [
        read_json(directory / f"scores/{name}.json") for name in ("metrics", "items", "details")
    ]


def extract_static_states(request, directory, sentence=SENTENCE, **splits):
    saved, model_directory = (
        SavedModel.read(request.path.parent / "format-1/model"),
        directory / "model",
    )
    model_directory.mkdir()
    tensors = {name: table + 1.01 for name, table in saved.tensors.items()}
    SavedModel(saved.info, tensors).write(model_directory)
    treebank = {split: [sentence] for split in ("train", "dev", "test")} | splits
    return extract_states(
        EncoderSettings(kind="static", path=model_directory, treebank=""), treebank, directory
    )


@pytest.fixture(scope="module")
def probe_directory(request, tmp_path_factory):
    """The directory of a probe that is overfitted to SENTENCE."""
    directory = tmp_path_factory.mktemp("overfitted")
    train_and_score(
        extract_static_states(request, directory), directory, learning_rate=1, epochs=300
    )
    return directory / "probe"


def run_parse_command(probe, *arguments):
    arguments = ["parse", *map(str, (probe, *arguments))]
    return CliRunner().invoke(build_app(), arguments, catch_exceptions=False).stdout


def is_tree(heads):
    def reaches_root(word, max_steps):
        return not word or max_steps > 0 and reaches_root(heads[word - 1], max_steps - 1)

    return heads.count(0) == 1 and all(reaches_root(head, len(heads)) for head in heads)


@pytest.mark.parametrize("length", [1, 2, 3, 5])
@pytest.mark.parametrize("score_count", [3, 1000])
@pytest.mark.slow
def test_decode_arborescences_matches_exhaustive_search(length, score_count):
    trees = np.array([*filter(is_tree, itertools.product(range(length + 1), repeat=length))])
    words = np.arange(length)
    all_scores = np.random.default_rng(length).integers(score_count, size=(200, length, length))
    for scores, heads in zip(all_scores, decode_arborescences(all_scores), strict=True):
        scores_with_root = np.column_stack([scores.diagonal(), scores])
        assert is_tree(heads.tolist())
        assert scores_with_root[words, heads].sum() == scores_with_root[words, trees].sum(1).max()


def test_losses_and_gradients_match_torch_cross_entropy():
    (group,) = group_by_length([replace(SENTENCE, upos=[*SENTENCE.upos[:5], "_"])], [0])
    head, relation, upos = (cls(cls.labels_in(group.sentences)) for cls in (Head, Relation, Upos))
    torch.manual_seed(0)
    cross_entropy = torch.nn.CrossEntropyLoss(reduction="sum")
    head_indices = torch.tensor([1, 2, 2, 4, 2, 2])

    def check_loss(task, compute_loss):
        points = torch.randn(1, 6, task.columns(4), requires_grad=True)
        targets, loss = torch.from_numpy(task.targets(group)), compute_loss(points[0])
        torch.testing.assert_close(task.loss(points, targets), loss)
        gradient = task.gradient(points.detach(), targets)
        torch.testing.assert_close(gradient, torch.autograd.grad(loss, points)[0])

    def compute_head_loss(p):
        scores = -(p[:, None, :2] - p[None, :, 2:4]).square().sum(-1) / 2
        return cross_entropy(torch.where(torch.eye(6) > 0, p[:, 4:], scores), head_indices)

    labels = torch.tensor([1, 2, 0, 3, 4, 5])
    check_loss(head, compute_head_loss)
    check_loss(
        relation,
        lambda p: (
            cross_entropy(p[:, :6], labels)
            + cross_entropy(p[:, 6:12] + p[head_indices, 12:], labels)
        ),
    )
    check_loss(upos, lambda p: cross_entropy(p[:5], torch.tensor([1, 0, 2, 3, 0])))


def test_depprobe_selects_root_by_probability_not_logit():
    logits = np.array([[[9, 10, 0], [2, 0, 1], [0, 0, 5]]], float)
    distances = np.array([[[0, 5, 1], [5, 0, 2], [1, 2, 0]]])
    predictions = {"relation": np.tile(logits, 3), "distance": distances}
    parts = Relation({"root": 1, "a": 1, "b": 1}).decode(predictions, np.array([[0, 0, 1]]) > 0)
    assert parts["depprobe_heads"].tolist() == [[3, 0, 2]]
    assert parts["depprobe_relations"].tolist() == [["a", "root", "b"]]


def test_baselines_match_manual_scores():
    train = [SENTENCE, Sentence(["to", "to"], [0, 1], ["root", "mark"], ["PART", "PART"])]
    test = replace(SENTENCE, words=["The", "cook", "ran", "to", "town", "."])
    scores = score_baselines(TASKS, build_gold_groups([test], [0], "upos"), train)
    left, right, most_frequent = (summarize_scores(TASKS, baseline) for baseline in scores.values())
    assert (left["uas"], left["root_accuracy"]) == (0, 0)
    # Right to left, "The", "cook" and "to" get their gold heads. The unseen "cook" is mislabeled.
    assert (right["uas"], right["las"]) == (0.5, 0.3333)
    assert most_frequent == {"label_accuracy": 0.8333, "upos": 0.6667}  # "cook" and "to" are PART
    head_final = Sentence(["猫", "だ", "。"], [2, 0, 2], upos=["X", "X", "PUNCT"])
    scores = score_baselines(TASKS[:3], build_gold_groups([head_final], [0], "upos"), [])
    assert (scores["left to right"]["root"], scores["right to left"]["root"]) == ([0], [1])


def test_control_task_assigns_one_class_per_word_type():
    words = [f"w{index}" for index in range(3000)]
    sentences = [Sentence([w, "a", w, "b"], [0, 1, 1, 1], upos=["A"] * 4) for w in words]
    (group,) = group_by_length(sentences, [0] * len(words))
    tags = Upos({"A": 9, "B": 1}, control_seed=0).targets(group).argmax(-1)
    assert (tags[:, 0] == tags[:, 2]).all()
    assert tags[:, 0].mean() == pytest.approx(0.1, abs=0.02)
    assert (tags != Upos({"A": 9, "B": 1}, control_seed=1).targets(group).argmax(-1)).any()
    heads = Head(control_seed=0).targets(group).argmax(-1)
    assert np.bincount(heads[:, 2]) / 3000 == pytest.approx([1 / 3, 0, 1 / 3, 1 / 3], abs=0.03)


@pytest.mark.slow
def test_control_metrics_separate_informative_and_random_layers(states, tmp_path):
    settings = {"tasks": ["upos"], "epochs": 10, "learning_rate": 0.5}
    baseline_metrics, *_ = train_and_score(states, tmp_path, **settings)
    metrics, items, details = train_and_score(states, tmp_path, **settings, control_tasks=True)
    assert list(metrics) == ["upos", "selectivity", "compression", "layer"]
    assert baseline_metrics == {"upos": metrics["upos"], "layer": 1}
    random_layer, tree_layer = (cell["test"] for cell in details["grid"])
    assert tree_layer["selectivity"] > 0.25 > abs(random_layer["selectivity"])
    assert tree_layer["compression"] == metrics["compression"] > 1.3 > random_layer["compression"]
    assert "heads" not in items


@pytest.mark.slow
def test_attachment_scores_match_direct_count(states, tmp_path):
    settings = {"layers": [1], "ranks": [4, 8], "epochs": 3, "control_tasks": True}
    metrics, items, _ = train_and_score(states, tmp_path, **settings, train_sentences=60)
    words = {key: np.concatenate(items[key]) for key in items if "heads" in key or "rel" in key}
    for prefix in "", "depprobe_":
        is_attached = words[f"{prefix}heads"] == words["gold_heads"]
        has_gold_label = words[f"{prefix}relations"] == words["gold_relations"]
        assert 0 < metrics[f"{prefix}uas"] == round(is_attached.mean(), 4) < 1
        assert metrics[f"{prefix}las"] == round((is_attached & has_gold_label).mean(), 4)
        assert all(map(is_tree, items[f"{prefix}heads"]))
    assert {"head_selectivity", "relation_compression"} < set(metrics)
    evaluate_probe(
        SavedModel.read(tmp_path / "probe"), states, "form", tmp_path / "t", is_transfer=True
    )
    expected = {key: value for key, value in metrics.items() if "compression" not in key}
    assert read_json(tmp_path / "t/metrics.json") == expected


@pytest.mark.slow
def test_tasks_without_annotation_are_skipped(request, tmp_path, probe_directory, capsys):
    states = extract_static_states(
        request, tmp_path, replace(SENTENCE, relations=["_"] * 6, upos=["_"] * 6)
    )
    metrics, *_ = train_and_score(states, tmp_path, epochs=1)
    assert list(metrics) == ["uuas", "dspr", "root_accuracy", "nspr", "uas", "layer"]
    assert "skipping `upos`, as the treebank has no UPOS tags" in capsys.readouterr().err
    evaluate_probe(SavedModel.read(probe_directory), states, "form", tmp_path / "transfer")
    assert list(read_json(tmp_path / "transfer/metrics.json")) == list(metrics)
    with pytest.raises(UserError, match="no task remains"):
        train_and_score(states, tmp_path, tasks=["upos"])
    with pytest.raises(UserError, match="Add `relation` to its `tasks`"):
        wordshapes.load(tmp_path / "probe").parse(TEXT, "depprobe")


@pytest.mark.slow
def test_left_to_right_scores_are_independent_of_train_split(request, tmp_path, probe_directory):
    chain = replace(SENTENCE, heads=[0, 1, 2, 3, 4, 5])
    directories = {tmp_path / "a": SENTENCE.relations, tmp_path / "b": SENTENCE.relations[::-1]}
    for directory, relations in directories.items():
        directory.mkdir()
        states = extract_static_states(
            request, directory, chain, train=[replace(chain, relations=relations)]
        )
        evaluate_probe(SavedModel.read(probe_directory), states, "form", directory / "scores")
    for name in "items", "details":
        first, second = (read_json(directory / f"scores/{name}.json") for directory in directories)
        assert first["left_to_right"] == second["left_to_right"]
        assert first["baselines"]["left to right"] != second["baselines"]["left to right"]


@pytest.mark.slow
def test_every_format_includes_heads_relations_and_tags(probe_directory):
    assert run_parse_command(probe_directory, TEXT) == OUTLINE
    tree = json.loads(run_parse_command(probe_directory, TEXT, "--json"))
    assert (tree["heads"], tree["tags"]) == (SENTENCE.heads, SENTENCE.upos)
    row = "\n5\ttown\t_\tNOUN\t_\t_\t3\tobl\t_\tSpaceAfter=No\n"
    assert row in run_parse_command(probe_directory, TEXT, "-f", "conllu")
    tikz = run_parse_command(probe_directory, TEXT, "-f", "tikz")
    assert all(part in tikz for part in (r"\depedge{3}{2}{nsubj}", r"\deproot{3}{root}", "{ADP}"))
    svg_texts = ElementTree.fromstring(
        wordshapes.load(probe_directory).parse(TEXT)._repr_svg_()
    ).itertext()
    assert {*SENTENCE.words, *SENTENCE.upos, *tree["relations"]} <= set(svg_texts)
    assert run_parse_command(probe_directory, TEXT, "--tree", "depprobe") == OUTLINE
    assert run_parse_command(probe_directory, TEXT, "--tree", "structural").startswith(
        "ran\n├─ chef\n"
    )


@pytest.mark.slow
def test_conllu_keeps_gold_comments_and_tokens_but_not_annotation(probe_directory, tmp_path):
    (gold := tmp_path / "gold.conllu").write_text(GOLD_CONLLU)
    lines = run_parse_command(probe_directory, "--gold", gold, "-f", "conllu").splitlines()
    assert lines[:3] == GOLD_CONLLU.splitlines()[:3]
    assert lines[3] == "1\tThe\t_\tDET\t_\t_\t2\tdet\t_\t_"
    assert lines[7:] == [
        "5\ttown\t_\tNOUN\t_\t_\t3\tobl\t_\tSpaceAfter=No",
        "6\t.\t_\tPUNCT\t_\t_\t3\tpunct\t_\t_",
        "",
    ]
    expected = OUTLINE.replace("DET", "DET  (gold: under ran, PRON)")
    assert run_parse_command(probe_directory, "--gold", gold) == expected.replace(
        "j NOUN", "j NOUN  (gold: obj)"
    )
    assert (
        run_parse_command(probe_directory, "--gold", gold, "-f", "svg").count(ERROR_COLOR) == 4
    )  # arc, arrowhead, label, tag


@pytest.mark.slow
def test_parse_all_matches_parse(probe_directory, monkeypatch):
    monkeypatch.setenv("WORDSHAPES_CLUSTER", "no address")  # Parsing stays in this process.
    probe, texts = (
        wordshapes.load(probe_directory),
        ["chef ran", TEXT, ["town"], "to town ran The chef"],
    )
    assert [t.json() for t in probe.parse_all(texts)] == [probe.parse(t).json() for t in texts]
    assert probe.parse_all([]) == []
    with pytest.raises(UserError, match="a list of sentences"):
        probe.parse_all(TEXT)


@pytest.mark.slow
def test_parse_matches_scored_parse(probe_directory):
    """Parsing and scoring both round the vectors to bfloat16."""
    saved, states = SavedModel.read(probe_directory), States.open(probe_directory.parent)
    tasks, gold = load_saved_tasks(saved.info), build_gold_groups([SENTENCE], [0], "upos")
    [scored_parses] = GridScorer(tasks, saved.tensors, states, "test", gold).parse_split(saved.info)
    tree = wordshapes.load(probe_directory).parse(TEXT)
    np.testing.assert_allclose(tree.depths, scored_parses.parts["depths"][0], rtol=1e-5)


def test_split_words_segments_japanese_or_requires_extra(monkeypatch):
    text = "金閣寺は足利義満が建てた寺である。"
    assert " ".join(split_words(text)) == "金閣 寺 は 足利 義満 が 建て た 寺 で ある 。"
    japanese._load_tagger.cache_clear()
    monkeypatch.setitem(sys.modules, "fugashi", None)
    with pytest.raises(UserError, match=r'pip install "\.\[japanese\]"'):
        split_words(text)


def test_states_api_returns_vectors_in_treebank_order(states):
    public_states = wordshapes.states(states.directory)
    source_path = EncoderSettings(**states.encoder["settings"]).path / "dev.hdf5"
    with h5py.File(source_path) as file:
        expected = [file[str(sentence.number)][1] for sentence in public_states.sentences("dev")]
    assert [*map(len, public_states.by_sentence("dev", 1))] == [*map(len, expected)]
    np.testing.assert_allclose(public_states.vectors("dev", 1), np.concatenate(expected), rtol=0.01)
    with pytest.raises(UserError, match="no layer 5"):
        public_states.vectors("dev", 5)
    with pytest.raises(UserError, match="contains no states"):
        wordshapes.states(states.directory.parent)
