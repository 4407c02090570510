"""A resample's temporary file, on a full disk and under Windows file rules."""

import errno
import os
import sys
from pathlib import Path

import numpy as np
import pytest

import wordshapes
from wordshapes.corpus.bootstrap import draw_bootstrap_sample
from wordshapes.corpus.build import build_corpus
from wordshapes.corpus.settings import CorpusSettings

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses /dev/full and /proc")
TEXTS = [f"w{index % 7} w{index % 11} w{index % 13}" for index in range(300)]


def test_full_disk_raises_oserror_instead_of_sigbus(tmp_path):
    settings = CorpusSettings(path=tmp_path)
    build_corpus(TEXTS, tmp_path, settings.tokenize, settings.vocab, settings.subsample)
    (tmp_path / "ids.int32").symlink_to("/dev/full")
    with pytest.raises(OSError) as error:
        draw_bootstrap_sample(tmp_path, np.random.default_rng(0), tmp_path)
    assert error.value.errno == errno.ENOSPC


@pytest.mark.slow
def test_resample_file_is_unmapped_before_deletion(monkeypatch):
    unlink, mapped_flags = os.unlink, []

    def record_unlink(name, dir_fd=None):
        path = Path(f"/proc/self/fd/{dir_fd}").resolve() / name
        if (
            name == "ids.int32"
            and list(path.parent.iterdir()) == [path]
            and "tmp" in path.parent.name
        ):
            mapped_flags.append(str(path) in Path("/proc/self/maps").read_text())
        unlink(name, dir_fd=dir_fd)

    monkeypatch.setattr(os, "unlink", record_unlink)
    wordshapes.train(TEXTS, "svd", dim=2, resamples=2)
    assert mapped_flags == [False, False]
