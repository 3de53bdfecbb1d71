"""What every learned model offers."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from graphs.arrays import Bytes, Floats


class Encoder(Protocol):
    """Safe to share between threads; each call runs on one core, or on the GPU."""

    def embed(self, rgb: Bytes) -> Floats:
        """The unit embedding of (h, w, 3) RGB pixels. It may be of any length."""


@dataclass(frozen=True, slots=True)
class Architecture:
    """A kind of model that `--model` can name."""

    name: str
    repository: str  # on Hugging Face
    revision: str  # the commit that is fetched
    identity: str  # of its weights: the start of their SHA-256
    recognises: Callable[[dict[str, list[int]]], bool]  # weights, by their tensors' shapes
    load: Callable[[Path], Encoder]  # from a file of weights
