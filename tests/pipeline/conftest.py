"""Two studies of synthetic data, each reproduced once. A test gets a copy.

`full_study` has every stage and every kind of model. `study` has only two word models, so each
DVC command in it takes a fraction of the time.
"""

import fcntl
import os
import random
import re
import shutil
import string
import subprocess
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pytest

from wordshapes.storage.files import write_files
from wordshapes.study.creation import create_study
from wordshapes.study.pin import TEMPLATE_DIRECTORY, read_package_files
from wordshapes.study.staleness import find_stale_stages

TOPIC_COUNT = 8

# As sitecustomize.py, this makes each stage log the modules it imported and the params it read.
USAGE_RECORDER = """
import atexit, contextlib, json, pathlib, runpy, sys

if sys.orig_argv[2:3] == ["stage"] and sys.orig_argv[3] != "settings":
    read_keys, runner_modules, run_path = set(), set(), runpy.run_path

    class RecordingDict(dict):
        # Records the dotted key of each value that is read, and of each mapping that is iterated.
        key = ""

        def __missing__(self, name):
            return "0" if name == "seed" else {}

        def __getitem__(self, name):
            key = f"{self.key}.{name}".lstrip(".")
            if self.key and name not in self:
                read_keys.add(key)
                raise KeyError(name)
            value = super().__getitem__(name)
            if isinstance(value, dict) and key.count(".") < 1 + key.startswith("corpora"):
                value = RecordingDict(value)
                value.key = key
            else:
                read_keys.add(key)
            return value

        def get(self, name, default=None):
            with contextlib.suppress(KeyError):
                return self[name]
            return default

        def __iter__(self):
            read_keys.add(self.key)
            return super().__iter__()

        def items(self):
            return [(name, self[name]) for name in self]

        def values(self):
            return [self[name] for name in self]

    def load_recorded_stage(path):
        runner_modules.update(sys.modules)
        main = run_path(path)["main"]
        return {"main": lambda params, *entries: main(RecordingDict(params), *entries)}

    runpy.run_path = load_recorded_stage

    @atexit.register
    def write_log():
        modules = [sys.modules[name] for name in sys.modules.keys() - runner_modules]
        files = [vars(module).get("__file__") for module in modules if module]
        log = pathlib.Path(__file__).with_name(" ".join(sys.orig_argv[3:]) + ".json")
        if not log.exists():
            log.write_text(json.dumps({"files": [*filter(None, files)], "params": [*read_keys]}))
"""

# DVC parses dvc.lock again after each stage, in pure Python to preserve comments. The file has
# none, so this launcher uses DVC's C parser. `.ci/run` runs the starter with the unmodified DVC.
DVC_LAUNCHER = """
import gc, sys
gc.set_threshold(100_000)
from dvc.cli import main
from dvc.utils.serialize import _yaml

parse_for_update = _yaml.parse_yaml_for_update
_yaml.parse_yaml_for_update = lambda text, path: (
    _yaml.parse_yaml if str(path).endswith("dvc.lock") else parse_for_update
)(text, path)
if __name__ == "__main__":  # multiprocessing imports this file too.
    sys.exit(main())
"""


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            item.add_marker("slow")


@dataclass
class Study:
    path: Path
    env: dict

    def run(self, script, status=0):
        """Run `script` in the study, assert its exit `status`, and return its output."""
        result = subprocess.run(
            ["bash", "-ec", script], cwd=self.path, env=self.env, capture_output=True, text=True
        )
        assert result.returncode == status, f"{script}\n{result.stdout}\n{result.stderr}"
        return result.stdout + result.stderr if status else result.stdout

    def repro(self, *targets):
        """Run `dvc repro` on `targets`, and return the names of the stages that ran.

        The two `references` stages are omitted, since they only write digests.
        """
        output = self.run(" ".join(["dvc repro", *targets]))
        names = re.findall(r"^Running stage '(.+)':", output, re.MULTILINE)
        return {name for name in names if not name.endswith("_references")}

    def run_stage(self, stage, status=0):
        """Run `stage`, such as train@glove, without DVC."""
        return self.run(f"wordshapes stage {stage.replace('@', ' ')}", status)

    def has_clean_worktree(self):
        """dvc.lock has the hash of every output, so this also compares the cached outputs."""
        return self.run("git status --porcelain") == ""

    def list_stale_stages(self):
        """Return the stages whose direct inputs have changed, except `settings`."""
        return set(find_stale_stages(self.path))

    def edit(self, name, old, new):
        text = (self.path / name).read_text(encoding="utf-8")
        assert old in text
        (self.path / name).write_text(text.replace(old, new), encoding="utf-8")

    def edit_installed_source(self, script):
        """Install a copy of wordshapes, run `script` in its package directory, and pin it."""
        package = self.path.with_name("installed") / "wordshapes"
        if not package.exists():
            write_files(package.parent, read_package_files())
            self.env = self.env | {
                "PYTHONPATH": f"{package.parent}:{self.env.get('PYTHONPATH', '')}"
            }
        self.run(f"cd '{package}'; {script}")
        self.run("python -c 'from wordshapes.study.upgrade import *; upgrade_study(Path.cwd())'")

    def copy(self, path):
        shutil.copytree(self.path, path)
        return Study(path, self.env)


@pytest.fixture(scope="session")
def shared_directory(tmp_path_factory):
    """A directory that all pytest-xdist workers share."""
    worker_directory = tmp_path_factory.getbasetemp()
    directory = (
        worker_directory.parent if "PYTEST_XDIST_WORKER" in os.environ else worker_directory
    ) / "pipeline"
    directory.mkdir(exist_ok=True)
    return directory


@pytest.fixture(scope="session")
def env(shared_directory):
    def write_launcher(directory):
        write_files(directory, {"dvc": f"#!{sys.executable}{DVC_LAUNCHER}".encode()})
        (directory / "dvc").chmod(0o755)

    launcher_directory = create_once(shared_directory / "bin", write_launcher)
    # Without cached bytecode, each of several hundred processes would compile DVC or torch again.
    excluded_prefixes = "GIT_", "PYTHONDONTWRITEBYTECODE"
    return {
        name: value for name, value in os.environ.items() if not name.startswith(excluded_prefixes)
    } | {
        "PATH": f"{launcher_directory}:{Path(sys.executable).parent}:{os.environ['PATH']}",
        "GIT_CONFIG_GLOBAL": str(Path(__file__).with_name("gitconfig")),
        "DVC_NO_ANALYTICS": "1",
        "DVC_SITE_CACHE_DIR": str(shared_directory / "dvc"),
        "WORDSHAPES_DOWNLOADS": str(shared_directory / "downloads"),
        "WORDSHAPES_DEVICE": "cpu",
    }


@pytest.fixture(scope="session")
def site_directory(shared_directory):
    """A directory on the stages' PYTHONPATH, with the package that holds the tiny BERT."""

    def write(directory):
        write_bert(directory / "tiny_bert")
        (directory / "tiny_bert/__init__.py").touch()
        (directory / "sitecustomize.py").write_text(USAGE_RECORDER)

    return create_once(shared_directory / "site", write)


@pytest.fixture(scope="session")
def small_template(shared_directory, env):
    return Study(
        create_once(shared_directory / "small", partial(create_reproduced_study, env=env)), env
    )


@pytest.fixture(scope="session")
def full_template(shared_directory, env, site_directory):
    env, ignore_python_files = (
        env | {"PYTHONPATH": f"{site_directory}:{env.get('PYTHONPATH', '')}".rstrip(":")},
        shutil.ignore_patterns("__*"),
    )

    def write(directory):
        shutil.copytree(
            site_directory / "tiny_bert", directory / "data/my-encoder", ignore=ignore_python_files
        )
        create_reproduced_study(directory, env)

    return Study(create_once(shared_directory / "full", write), env)


@pytest.fixture
def study(small_template, tmp_path):
    return small_template.copy(tmp_path / "study")


@pytest.fixture
def full_study(full_template, tmp_path):
    return full_template.copy(tmp_path / "study")


@pytest.fixture
def empty_directory(env, tmp_path):
    """An empty directory to run commands in."""
    return Study(tmp_path, env)


def create_once(directory, write):
    """Call `write(directory)` in the first worker that needs it. The other workers wait."""
    with directory.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not directory.with_suffix(".done").exists():
            shutil.rmtree(directory, ignore_errors=True)
            write(directory)
            directory.with_suffix(".done").touch()
    return directory


def create_reproduced_study(directory, env):
    create_study(directory)
    shutil.copyfile(Path(__file__).with_name(f"{directory.name}.yaml"), directory / "params.yaml")
    write_input_files(directory / "data")
    Study(directory, env).run("dvc repro && git add . && git commit -m 'First run'")


def write_input_files(data_directory):
    """Write lines of one topic each, and pairs that are similar if they share a topic."""
    rng = random.Random(0)
    pages = [TEMPLATE_DIRECTORY / "README.md", *sorted(TEMPLATE_DIRECTORY.glob("docs/*.md"))]
    pages.remove(TEMPLATE_DIRECTORY / "docs/tutorial.md")  # which has its own data
    blocks = [block for page in pages for block in page.read_text("utf-8").split("```")[1::2]]
    manual_words = sorted(set(re.findall("[a-z]+", " ".join(blocks).lower())))
    topics = [[f"t{topic}w{word}" for word in range(10)] for topic in range(TOPIC_COUNT)]
    lines = [rng.choices(rng.choice(topics), k=10) for _ in range(3000)] + [manual_words] * 5
    pairs = [
        (topic[i], topics[(t + offset) % TOPIC_COUNT][i + 1], 9 - 8 * offset)
        for t, topic in enumerate(topics)
        for i in range(5)
        for offset in (0, 1)
    ]
    analogies = [[":", "topics"], *(a[:2] + b[:2] for a in topics for b in topics if a != b)]
    words = manual_words + sum(topics, [])
    vectors = [[word, *(round(rng.gauss(), 3) for _ in range(8))] for word in words]
    # From 1913 on, two words swap their topics.
    swapped_topics = [["t1w0", *topics[0][1:]], ["t0w0", *topics[1][1:]], *topics[2:]]
    talks = [["year", "name", "text"]]
    for year in range(1813, 2013):
        sentences = [
            rng.choices(topic, k=10) for topic in (topics if year < 1913 else swapped_topics)
        ] + [manual_words]
        talks.append([year, f"speaker{year // 4}", '"' + "\n".join(map(" ".join, sentences)) + '"'])
    for name, rows, separator in [
        ("talks.csv", talks, ","),
        ("my-text.txt", lines, " "),
        ("my-pairs.tsv", pairs, "\t"),
        ("my-analogies.txt", analogies, " "),
        ("my-vectors.txt", vectors, " "),
    ]:
        (data_directory / name).write_text(
            "".join(separator.join(map(str, row)) + "\n" for row in rows)
        )
    (treebank_path,) = data_directory.glob("samples/treebank/*dev*")
    shutil.copyfile(treebank_path, data_directory / "my-treebank.conllu")


def write_bert(directory):
    import torch
    from transformers import BertConfig, BertForMaskedLM

    letters = string.ascii_lowercase + string.digits + string.punctuation
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{c}" for c in letters)]
    sizes = {
        "hidden_size": 32,
        "intermediate_size": 32,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
    }
    torch.manual_seed(0)
    BertForMaskedLM(BertConfig(vocab_size=len(tokens), **sizes)).save_pretrained(directory)
    (directory / "vocab.txt").write_text("\n".join(tokens) + "\n")
