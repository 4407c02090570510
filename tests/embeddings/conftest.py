import numpy as np
import pytest

from wordshapes.core.settings import parse_settings
from wordshapes.embeddings.importing import read_import
from wordshapes.embeddings.loading import restore_model
from wordshapes.embeddings.settings import ImportSettings
from wordshapes.storage.serialization import SavedModel

WORDS = ["king", "man", "woman", "queen", "e-mail", "&", "-", "café", "京都", "null", "1990"]
WORDS += [f"filler{index}" for index in range(40)]


@pytest.fixture
def make_vectors():
    def make_vectors(words=WORDS, dim=8, tokenize=None, vectors=None):
        if vectors is None:
            vectors = np.random.default_rng(0).normal(size=(len(words), dim))
        info = {"shape": "vectors", "words": list(words), "tokenize": tokenize}
        return restore_model(SavedModel(info, {"vectors": np.float32(vectors)}))

    return make_vectors


@pytest.fixture
def make_boxes():
    def make_boxes(corners=None, temperature=2.0, sharpness=0.33, **tensors):
        if corners is None:
            table = np.random.default_rng(0).normal(scale=3, size=(len(WORDS), 2, 8)) + [[0], [4]]
            corners = dict(zip(WORDS, table, strict=True))
        lower, upper = np.array(list(corners.values()), dtype=np.float32).swapaxes(0, 1)
        info = {
            "shape": "boxes",
            "words": list(corners),
            "intersection_temperature": temperature,
            "volume_sharpness": sharpness,
        }
        return restore_model(SavedModel(info, {"lower": lower, "upper": upper, **tensors}))

    return make_boxes


@pytest.fixture(params=["make_vectors", "make_boxes"])
def model(request):
    return request.getfixturevalue(request.param)()


@pytest.fixture
def import_model():
    def import_model(path, **settings):
        saved = read_import(parse_settings(ImportSettings, {"path": path, **settings}))
        return restore_model(saved)

    return import_model
