"""Opens HDF5 files for the `elmo` and `hdf5` kinds, so that neither imports the other."""

from pathlib import Path

import h5py

from wordshapes.core.errors import UserError


def open_hdf5(path: Path) -> h5py.File:
    """Return the file at `path`, open for reading, or raise UserError if it is not HDF5."""
    try:
        return h5py.File(path, "r")
    except OSError as error:
        raise UserError(f"{path} cannot be opened as HDF5 ({error}).") from None
