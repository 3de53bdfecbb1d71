"""Opening a file with the decoder for its format."""

import errno
import io
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib import import_module
from typing import BinaryIO

from index.decoding.document import Document
from index.decoding.formats import HEAD_BYTES, PAGE_LIMIT, format_of, suffix_of
from index.errors import ContourdbError, PictureError, TransientError
from index.paths import stamp_of

File = str | bytes  # a path, or the content

_OWN_READERS = {name: name.lower() for name in ("PDF", "PSD", "RAW", "SVG", "VIDEO")}
_OWN_READERS |= {"JPEGXL": "jxl"}
# Finding a TIFF's pages reads all its directories, which must not be done again for each page.
_last_tiff: dict[object, list[int]] = {}


@contextmanager
def opened(source: File) -> Iterator[Document]:
    with (
        decoding(),
        io.BytesIO(source) if isinstance(source, bytes) else open(source, "rb") as file,
        closing(_document(file, source if isinstance(source, str) else "")) as document,
    ):
        if not 0 < document.pages <= PAGE_LIMIT:
            raise PictureError(f"it has {document.pages:,} pages, and 1 to {PAGE_LIMIT:,} are read")
        yield document


@contextmanager
def decoding() -> Iterator[None]:
    """Turn a decoder's exceptions into PictureError, and the system's into TransientError.

    Decoders raise nearly every type on damaged files. A system error is no sign of damage.
    """
    try:
        yield
    except ContourdbError:
        raise
    except MemoryError as error:
        raise TransientError("the machine has too little memory free") from error
    except ImportError as error:
        raise TransientError(f"its decoder cannot be loaded ({error})") from error
    except Exception as error:
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise TransientError(error.strerror) from error
        raise PictureError(f"it cannot be decoded ({str(error)[:200]})") from error


def _document(file: BinaryIO, path: str) -> Document:
    """Open the file with its format's decoder, which is imported when it is first needed."""
    head = file.read(HEAD_BYTES)
    file.seek(0)
    name = format_of(head, suffix_of(path))
    if not head:
        raise PictureError("the file is empty")
    if name == "TIFF":
        from index.decoding.readers import tiff

        if not tiff.is_raw(file):
            key = (path, stamp_of(os.fstat(file.fileno()))) if path else object()
            if key not in _last_tiff:
                _last_tiff.clear()
                _last_tiff[key] = tiff.directories(file)
            return tiff.Reader(file, _last_tiff[key])
        name = "RAW"
    if name is None and head.lstrip(b"\xef\xbb\xbf \r\n\t").startswith(b"<"):
        name = "SVG"
    if name is None:
        raise PictureError("it is not a picture in a supported format")
    if name in _OWN_READERS:
        return import_module(f"{__package__}.readers.{_OWN_READERS[name]}").Reader(file, name)
    from index.decoding.readers import common

    return common.Reader(file, name)
