"""The shipped projections, vocabularies and quantisers. `fitting/codebook.py` makes them."""

import hashlib
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from graphs.fitted import FOLDER

if TYPE_CHECKING:
    from graphs.arrays import Floats


CODEBOOK_FILE = FOLDER / "codebook.npz"


@cache
def codebook(name: str) -> Floats:
    """One named array, read on first use."""
    import numpy as np  # opening a collection needs only the identity

    with np.load(CODEBOOK_FILE, allow_pickle=False) as arrays:
        return np.ascontiguousarray(arrays[name], np.float32)


@cache
def codebook_identity() -> str:
    """A hash of the codebook: graphs made with different codebooks cannot be compared."""
    return _identity(CODEBOOK_FILE)


@cache
def boundaries_identity() -> str:
    """A hash of the networks that give each segment its stored boundary probability."""
    return _identity(*sorted(FOLDER.glob("boundary-*.npz")))


def _identity(*files: Path) -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]
