"""Reading a picture, whatever it is given as. Files are decoded in a worker process."""

import os
import stat
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from index.decoding.documents import File, decoding
from index.decoding.formats import HEAD_BYTES, format_of
from index.decoding.pixels import Box, Picture, convert, decode
from index.errors import InputError, PictureError
from index.isolation import isolated

Source = str | os.PathLike[str] | bytes | Image.Image | NDArray[Any]  # bytes are a file's content

SECONDS = 30  # of processor time for one page
VECTOR_SECONDS = 8  # ... of an SVG, of which a few bytes can ask for endless work
SECONDS_A_MEGABYTE = 2
MOST_SECONDS = 120


def read_picture(
    source: Source, box: Box | None = None, page: int | None = None, zoom: float | None = 1
) -> Picture:
    """One page, or a box of it, at `zoom` times its working size. With None, at its own size."""
    if isinstance(source, np.ndarray | Image.Image):
        return convert(source, box, page, zoom)
    if isinstance(source, str | os.PathLike):
        with decoding():  # the worker is in another folder
            source = str(Path(os.path.expanduser(source)).absolute())
    elif not isinstance(source, bytes):
        raise InputError(
            f"A picture is a path, bytes, a PIL image or an array, not {type(source).__name__}."
        )
    return isolated(partial(decode, source, box, page, zoom), seconds_for(source))


def seconds_for(source: File) -> float:
    """The time past which a decoder is taken to hang on one page of this file."""
    if isinstance(source, bytes):
        head, size = source[:HEAD_BYTES], len(source)
    else:
        with decoding():
            status = os.stat(source)
            if not stat.S_ISREG(status.st_mode):
                kind = "a folder" if stat.S_ISDIR(status.st_mode) else "not a regular file"
                raise PictureError(f"it is {kind}")
            with open(source, "rb") as file:
                head, size = file.read(HEAD_BYTES), status.st_size
    least = VECTOR_SECONDS if format_of(head) in ("SVG", None) else SECONDS
    return min(least + SECONDS_A_MEGABYTE * size / 1e6, MOST_SECONDS)


def label_of(source: object) -> str:
    """The label by which a hit names its query."""
    return os.fsdecode(source) if isinstance(source, str | os.PathLike) else "<picture>"


def display_name(label: str) -> str:
    """A query's label as it is worded in a message to the user."""
    return {"<picture>": "this picture", "<strokes>": "this drawing"}.get(label, label)


def read_named(
    source: Source, zoom: float = 1, page: int | None = None, box: Box | None = None
) -> Picture:
    """Like `read_picture`, with an error that names the picture."""
    try:
        return read_picture(source, box, page, zoom)
    except PictureError as error:
        raise PictureError(f"Cannot read {display_name(label_of(source))}: {error}.") from error
