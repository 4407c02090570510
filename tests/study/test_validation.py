from contextlib import nullcontext

import pytest
from dvc.utils.serialize import parse_yaml

from wordshapes.core.errors import UserError
from wordshapes.core.settings import parse_params, parse_settings, read_params
from wordshapes.corpus.settings import SubsampleSettings
from wordshapes.study.creation import list_presets
from wordshapes.study.pin import TEMPLATE_DIRECTORY
from wordshapes.study.validation import validate_params

STARTER = (TEMPLATE_DIRECTORY / "params.yaml").read_text(encoding="utf-8")


def validate_starter(*edits):
    text = STARTER
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    validate_params(parse_params(text), TEMPLATE_DIRECTORY)


@pytest.mark.parametrize("preset", list_presets())
def test_presets_are_valid(preset, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/samples").symlink_to(TEMPLATE_DIRECTORY / "data/samples")
    (tmp_path / "data/my-text.txt").touch()
    validate_params(read_params(list_presets()[preset]), tmp_path)


@pytest.mark.parametrize(
    "scalar", ["1e-05", "1.0e-5", "0.00001", "1E-5", "0.000_1", ".001", "null"]
)
def test_numbers_have_the_same_value_as_in_dvc(scalar):
    text = f"threshold: {scalar}"
    settings = parse_settings(SubsampleSettings, parse_params(text))
    assert settings.threshold == parse_yaml(text, "params.yaml")["threshold"]


@pytest.mark.parametrize("name", ["no", "yes", "on", "off", "n", "null", "true", "false"])
def test_entry_name_is_valid_only_if_dvc_reads_it_as_a_string(name):
    edits = ("  wiki:", f"  {name}:"), ("corpus: wiki", f"corpus: {name}")
    is_string = parse_yaml(f"{name}: 1", "params.yaml") == {name: 1}
    with nullcontext() if is_string else pytest.raises(UserError, match="DVC drops"):
        validate_starter(*edits)


def test_user_defined_keys_are_accepted():
    validate_starter(("seed: 0", "prepare: {split: 0.2}\ntrain: {<<: {a: 1}}"))


def test_path_may_name_untrained_model():
    validate_starter(("transformer, path: data/raw/bert", "static, path: data/models/word2box"))


@pytest.mark.parametrize(
    "old, new, message",
    [
        ("x_max", "xmax", "models.glove.xmax: no such setting. Did you mean 'x_max'?"),
        ("min_count", "mincount", "corpora.wiki.vocab.mincount: no such setting. Did you mean"),
        ("dim: 64", "dim:64", "models.word2box.dim:64: no such setting. Put a space after `:`."),
        ("dim: 64", "dim: big", "models.word2box.dim: should be a valid integer"),
        ("kind: glove", "kind: glov", "models.glove.kind: 'glov' is not a kind of model"),
        ("seed: 0", "seed: -1", "seed: should be greater than or equal to 0"),
        ("check:", "checks:", "checks: no such section. Did you mean 'check'?"),
        ("corpora:", "corpus:", "corpus: no such section. Did you mean 'corpora'?"),
        ("  cbow: {", "  cbow: {<<: {dim: 8}, ", "models.cbow: has a YAML merge key"),
        ("check:", "imports:\ncheck:", "imports: should hold named entries"),
        ("imports:\n", "imports:\n  mine:\n", "imports.mine: should hold settings"),
        ("  tolerance: 0.02", "  tolerance: -1", "check.tolerance: should be greater"),
        ("    coverage:", "    coverge:", "check.metrics.coverge: no such metric. Did you mean"),
        # Names
        ("  glove:", "  box-1.5:", "models.box-1.5: a name starts with a to z"),
        ("  glove:", "  GloVe:", "models.GloVe: a name starts with a to z"),
        ("  glove:", "  null:", "models.null: DVC drops"),
        ("  glove:", "  true:", "models.true: DVC drops"),
        ("  simlex:", "  spearman:", "benchmarks.spearman: 'spearman' is the name of a metric"),
        ("imports:\n", "imports:\n  glove: {path: params.yaml}\n", "imports.glove: a model has"),
        # References
        ("glove, corpus: wiki", "glove, corpus: wik", "glove.corpus: there is no 'wik' under"),
        ("treebank: sample", "treebank: sampel", "under treebanks. Did you mean 'sample'?"),
        ("encoder: bert", "encoder: elmo", "probes.bert.encoder: there is no 'elmo' under"),
        ("seed: 0", "transfers: {t: {probe: x, encoder: bert}}", "transfers.t.probe: there"),
        # Paths
        ("samples/treebank", "samples/tree", "exist. Did you mean 'data/samples/treebank'?"),
        ("data/raw/bert", "data/raw/bret", "there is no 'bret' under downloads. Did you mean"),
        ("data/raw/bert", "data/models/glov", "under models or imports. Did you mean 'glove'?"),
        ("data/raw/bert", "google-bert/bert-base-cased", "a hub model goes under `downloads`"),
        ("data/raw/gensim/ws353.tsv", "data/benchmarks/a.json", "Move a.json to data/."),
    ],
)
def test_error_names_the_key(old, new, message):
    with pytest.raises(UserError) as error:
        validate_starter((old, new))
    assert message in str(error.value)
    assert len(str(error.value).splitlines()) == 2


def test_all_errors_are_listed_together():
    with pytest.raises(UserError, match=r"(?s)vocab\.mincount.*glove\.xmax.*bert\.treebank"):
        validate_starter(("x_max", "xmax"), ("min_count", "mincount"), ("k: sample", "k: ewt"))
