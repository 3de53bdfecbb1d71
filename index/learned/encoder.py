"""What every learned model offers."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, runtime_checkable

from graphs.arrays import Bytes, Floats

HEAD_WIDTH = 64  # values that each attention head takes, in every model that is run


class Encoder(Protocol):
    """A model that turns pictures into embeddings. It is safe to share between threads."""

    name: str  # of its architecture

    def embed(self, rgb: Bytes, alone: bool = False) -> Floats:
        """The unit embedding of (h, w, 3) RGB pixels. It may be of any length.

        It takes one core, or several if it is `alone`.
        """


@runtime_checkable
class Reader(Protocol):
    """An encoder that reads words too."""

    def embed_patches(self, rgb: Bytes, alone: bool = False) -> Floats:
        """The picture's unit embedding, and then that of each patch of a square grid, as rows."""

    def embed_words(self, words: str) -> Floats:
        """A unit embedding, whose cosine with a picture's says how well they describe it."""

    def common(self) -> Floats:
        """(2, width): the mean embedding of the names of common things, and of common scenes."""


@dataclass(frozen=True, slots=True)
class Architecture:
    """A kind of model that `--model` can name."""

    name: str
    repository: str  # on Hugging Face
    revision: str  # the commit that is fetched
    identity: str  # of its weights: the start of their SHA-256
    recognises: Callable[[dict[str, list[int]]], bool]  # weights, by their tensors' shapes
    load: Callable[[Path], Encoder]  # from a file of weights
    megabytes: int = 0  # of the download
    other_files: tuple[str, ...] = ()  # that lie beside the weights


def patches_of(pixels: Floats, side: int) -> Floats:
    """An image as (1, patches, values): row by row, channels first, as a convolution takes them."""
    rows, columns = pixels.shape[0] // side, pixels.shape[1] // side
    patches = pixels.reshape(rows, side, columns, side, 3).transpose(0, 2, 4, 1, 3)
    return patches.reshape(1, rows * columns, -1)
