import csv
import io
import pickle
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import wordshapes
from wordshapes.cli.main import build_app
from wordshapes.core.errors import UserError
from wordshapes.embeddings.boxes.algebra import Box
from wordshapes.embeddings.query_files import read_queries
from wordshapes.storage.serialization import SavedModel

CORNERS = {
    "the": [(-20, -20), (20, 20)],
    "animal": [(0, 0), (8, 8)],
    "pet": [(4, 4), (12, 10)],
    "dog": [(5, 5), (7, 7)],
    "wolf": [(1, 1), (3, 3)],
    "=car": [(-9, -9), (-5, -5)],
}


@pytest.fixture
def boxes(make_boxes):
    return make_boxes(CORNERS, temperature=0, sharpness=100)


@pytest.fixture
def run_command(boxes, tmp_path):
    boxes.save(tmp_path / "model")

    def run_command(command, *arguments):
        arguments = [command, str(tmp_path / "model"), *map(str, arguments)]
        return CliRunner().invoke(build_app(), arguments, catch_exceptions=False)

    return run_command


def test_intersection_is_idempotent_commutative_and_associative(make_boxes):
    model = make_boxes()
    intersect, words = model.intersect_words, ["king", "man", "京都"]
    expected = intersect(words)
    assert intersect(["king", "king"]) == model["king"] != expected
    for a, b, c in permutations(words):
        for region in intersect([a, b, c, a]), intersect([a, intersect([b, c])]):
            assert region == expected and hash(region) == hash(expected)
            assert model.most_similar(region) == model.most_similar("king & man & 京都")
        assert intersect([model[a], intersect([b, c])]) == expected
    assert model.most_similar("king & king") == model.most_similar("king")
    assert pickle.loads(pickle.dumps(expected)).words == ("king", "man", "京都")


def test_methods_accept_region_and_match_manual_calculation(boxes):
    region = boxes.intersect_words(["animal", "pet"])
    assert np.array_equal(region, [(4, 4), (8, 8)]) and not region.is_empty
    assert boxes.log_volume(region) == pytest.approx(np.log(16))
    assert boxes.conditional(region, "pet") == 1
    assert boxes.conditional("pet", region) == pytest.approx(16 / 48)
    assert boxes.conditional(region, "dog") == pytest.approx(4 / 16)
    assert boxes.find_contained(region, 1) == [("dog", 1)]


def test_empty_intersection_is_reported(boxes, run_command):
    region = boxes.intersect_words(["dog", "wolf"])
    assert region.is_empty and boxes.intersect_words([region, "the"]).is_empty
    assert boxes.log_volume(region) == -np.inf and boxes.conditional("dog", region) == 0
    assert boxes.most_similar(region) == boxes.most_similar(Box(*region)) == []
    assert boxes.find_contained(region) == boxes.find_containing(region) == []
    assert len(boxes.most_similar("dog & wolf | pet")) == 3
    with pytest.raises(UserError, match="'dog & wolf' is empty"):
        boxes.conditional(region, "dog")
    assert "intersection is empty" in run_command("similar", "dog & wolf").stderr
    assert run_command("volume", "dog & wolf").stdout.splitlines()[1].split()[0] == "empty"


@pytest.mark.parametrize(("temperature", "is_empty"), [(0.9, True), (1.1, False)])
def test_intersection_is_empty_if_gap_exceeds_two_temperatures(make_boxes, temperature, is_empty):
    model = make_boxes(CORNERS, temperature)  # The gap between dog and wolf is 2.
    assert model.intersect_words(["dog", "wolf"]).is_empty == is_empty
    assert (model.most_similar("dog & wolf") == []) == is_empty


def test_region_is_recomputed_in_each_resample(boxes):
    tensors = dict(boxes.saved.tensors)
    for index, shift in enumerate([10, 20]):  # A translation changes no overlap.
        tensors |= {f"resample{index}.{name}": tensors[name] + shift for name in boxes.tables}
    model = type(boxes)(SavedModel(boxes.saved.info | {"resamples": [{}, {}]}, tensors))
    region = model.intersect_words(["animal", "pet"])
    assert model.interval(region, "dog", "conditional") == pytest.approx((1 / 4, 1 / 4))
    assert model.recurrence(region, 2) == model.recurrence("animal & pet", 2)
    with pytest.raises(UserError, match="needs words"):
        model.interval(model["pet"], "dog")


def test_format_1_boxes_with_crossed_sides_answer():
    model = wordshapes.load(Path(__file__).with_name("format-1") / "boxes")
    region = model.intersect_words(model.words[:3])
    assert (region.upper < region.lower).any()
    assert len(model.most_similar(region, 3)) == 3
    smallest_word = model.words[model.log_volumes.argmin()]
    assert len(model.find_containing(smallest_word, 3)) == 3


@pytest.mark.parametrize(
    "words", ["dog", [], [3], [Box(np.zeros(3), np.ones(3))], [Box([0, 0], [1, np.nan])]]
)
def test_intersect_words_rejects_invalid_operands(boxes, words):
    with pytest.raises(UserError):
        boxes.intersect_words(words)


def test_containment_is_directed(boxes, run_command):
    assert {word for word, _ in boxes.find_contained("animal", 2)} == {"dog", "wolf"}
    assert set(dict(boxes.find_contained("dog"))) == {"wolf"}
    assert boxes.find_containing("the") == []
    assert run_command("similar", "animal & pet", "--contained", "-k1").stdout.split()[1] == "dog"
    assert run_command("similar", "animal", "--containing").stdout.split()[1:] == ["the"]


def test_large_box_does_not_contain_everything(make_boxes):
    rng = np.random.default_rng(0)
    centers = rng.normal(size=(41, 1, 32)) + [[-4], [4]]
    corners = {f"word{index}": box for index, box in enumerate(centers)}
    corners["the"] = np.zeros((2, 32)) + [[-5], [5]]
    corners["class"] = centers[0] + 0.5 * rng.normal(size=32) + [[-0.1], [0.1]]
    model = make_boxes(corners, temperature=0, sharpness=100)
    assert np.median([model.conditional(word, "the") for word in model]) > 0.3
    assert np.abs([score for _, score in model.find_contained("the", 50)]).max() < 0.3
    assert model.find_containing("word0", 1)[0][0] == "class"


def test_query_file_gives_csv_with_reason_for_each_failure(boxes, run_command, tmp_path):
    path = tmp_path / "queries.csv"
    path.write_text("id,Query\n1,animal＆pet\n2,dog & wolf\n3,dogg\n", "cp932")
    output = run_command("similar", "--queries", path, "--encoding", "cp932").stdout
    *answers, empty_row, unknown_row = csv.DictReader(io.StringIO(output))
    expected = [word.replace("=", "'=") for word, _ in boxes.most_similar("animal & pet")]
    assert [row["word"] for row in answers] == expected and "pet" not in expected
    assert [row["rank"] for row in answers] == list("1234")
    assert empty_row["note"] == "The intersection is empty."
    assert "Near spellings: dog" in unknown_row["note"]


@pytest.mark.parametrize(
    "content",
    ["a & b\n\nc\n", "\ufeffa,b\r\nc,\r\n", "a;b\nc", "Title\nquery\tnote\na & b\tx, y, z\nc\t\n"],
)
def test_read_queries_accepts_column_or_rows_of_words(tmp_path, content):
    (path := tmp_path / "queries.csv").write_bytes(content.encode())
    assert read_queries(path) == ["a & b", "c"]


def measure_drawn_fractions(figure):
    extents = [patch.get_bbox() for patch in figure.axes[0].patches]
    overlaps = [[a.intersection(a, b) for b in extents] for a in extents]
    areas = np.array([[box.width * box.height if box else 0 for box in row] for row in overlaps])
    return areas / areas.diagonal()[:, None]


@pytest.mark.slow
def test_plot_draws_intersection_with_its_words_and_states_error(boxes):
    region = boxes.intersect_words(["animal", "pet"])
    figure = boxes.plot([region, "dog", boxes.intersect_words(["dog", "wolf"])])
    operands = ["animal", "pet", region, "dog", "wolf"]
    expected = np.array([[boxes.conditional(a, b) for b in operands] for a in operands])
    error = np.abs(measure_drawn_fractions(figure) - expected).max()
    assert error < 0.15 and f"{error:.1%}" in figure.axes[0].get_title(loc="left")
    assert "animal & pet" in [text.get_text() for text in figure.axes[0].texts]
    for patch, label in zip(figure.axes[0].patches, figure.axes[0].texts, strict=True):
        assert patch.get_bbox().contains(*label.get_position()), label
    assert [text.get_text() for text in figure.axes[1].texts[:3]] == ["1", "0.25", "0.25"]
    assert "dog & wolf is empty" in " ".join(figure.get_supxlabel().split())


@pytest.mark.slow
def test_plot_does_not_nest_boxes_that_are_nested_on_only_some_dimensions(make_boxes):
    outer = np.zeros((2, 64)) + [[0], [10]]
    inner = np.zeros((2, 64)) + [[2], [8]]
    inner[:, 2:] += 2.5  # 11/12 of each of these sides is inside, which is 0.5% in total.
    figure = make_boxes({"outer": outer, "inner": inner}, 0, 100).plot(["outer", "inner"])
    assert measure_drawn_fractions(figure)[1, 0] == pytest.approx((11 / 12) ** 62, abs=0.005)
