import gc
import os
from pathlib import Path

import pytest

from benchmarks import gensim_peer

ROOT = Path(__file__).parent.parent

gc.set_threshold(100_000)  # as the `wordshapes` command does
if "PYTEST_XDIST_WORKER" in os.environ:  # The other workers use the other cores.
    os.environ.setdefault("WORDSHAPES_THREADS", "1")


def pytest_collection_modifyitems(items):
    """Run the contrasts last. Run first, they would compile the same kernels as the pipeline."""
    items.sort(key=lambda item: item.path.parent.name == "contrasts")


@pytest.fixture(scope="session")
def public_data():
    """Public corpora, treebanks and benchmarks, which are too large or not free to commit."""
    directory = ROOT.parent / "shared" / "data"
    if not directory.is_dir():
        pytest.skip("needs the public data sets in ../shared/data")
    return directory


@pytest.fixture(scope="session")
def call_with_gensim():
    """Return a callable that runs a function in gensim's own environment. CI requires it."""
    if not gensim_peer.PYTHON.exists() and not os.environ.get("CI"):
        pytest.skip("needs .venv-gensim, which `make test` creates if Python 3.13 is installed")
    return gensim_peer.call_with_gensim


@pytest.fixture(scope="session")
def gensim_data(call_with_gensim):
    """The directory of gensim's sample files."""

    def find_directory():
        from importlib.util import find_spec

        return find_spec("gensim").submodule_search_locations[0]

    return Path(call_with_gensim(find_directory), "test", "test_data")


@pytest.fixture(scope="session")
def load_with_gensim(call_with_gensim):
    """Return a function that gives the words and vectors that gensim reads from a text file."""

    def load_vectors(path):
        from gensim.models import KeyedVectors

        keyed_vectors = KeyedVectors.load_word2vec_format(path)
        return keyed_vectors.index_to_key, keyed_vectors.vectors

    return lambda path: call_with_gensim(load_vectors, str(path))
