"""All the parts of a file, and whether it is whole."""

import struct
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib import import_module
from typing import NamedTuple

from index.decoding.parts import descriptions, part, tiff
from index.decoding.parts.part import CutError, Part, Parts, Undecoded

_WALKS = {
    "JPEG": "jpeg.walk",
    "PNG": "png.walk",
    "WEBP": "webp.walk",
    "GIF": "gif.walk",
    "TIFF": "tiff.walk",
    "HEIF": "heif.walk",
    "AVIF": "heif.walk",
    "JPEG2000": "jpeg2000.walk",
    "JPEGXL": "jpegxl.walk",
    "BMP": "uncompressed.walk_bmp",
    "PPM": "uncompressed.walk_netpbm",
}
_INNER: dict[str, Callable[[memoryview], Parts]] = {
    part.EXIF: tiff.walk_exif,
    part.XMP: descriptions.walk_xmp,
    part.PHOTOSHOP: descriptions.walk_photoshop,
}
_PDF_TAIL = 4096  # the last bytes of a PDF, in which readers look for its end marker
_MALFORMED = (
    ValueError,
    LookupError,
    TypeError,
    ArithmeticError,
    RuntimeError,
    SyntaxError,
    struct.error,
)


class Inventory(NamedTuple):
    parts: list[Part]  # all that it holds besides the pixels that its decoder gives
    lossy_bytes: int = 0  # of its coded picture; 0 where that is lossless


def inventory(data: memoryview, name: str) -> Inventory:
    """Divide a file into parts; one that cannot be divided is a single part. Raises CutError."""
    if name in _WALKS:
        with suppress(*_MALFORMED):
            found = list(_walk(data, name))
            parts = [one for one in found if isinstance(one, Part)]
            coded = [one for one in parts if one.name in (part.LOSSY, part.LOSSLESS)]
            others = [one for one in parts if one.name not in (part.LOSSY, part.LOSSLESS)]
            undecoded = {one.name for one in found if not isinstance(one, Part)}
            others += [Part(what, b"".join(one.value for one in coded)) for what in undecoded]
            return Inventory(
                divided(others),
                sum(len(one.value) for one in coded if one.name == part.LOSSY),
            )
    return Inventory([Part(part.UNKNOWN if name in _WALKS else f"its own {name} data", data)])


def cut_in(data: memoryview, name: str) -> CutError | None:
    """The error if the file's structure shows it to be truncated. Most RAW files parse as TIFFs."""
    if name == "PDF":
        return None if b"%%EOF" in bytes(data[-_PDF_TAIL:]) else CutError()
    try:
        with suppress(*_MALFORMED):
            like_tiff = name == "RAW" and bytes(data[2:4]) in (b"*\0", b"\0*")
            deque(_walk(data, "TIFF" if like_tiff else name), 0)
    except CutError as cut:
        return cut.with_traceback(None)
    return None


def _walk(data: memoryview, name: str) -> Parts:
    module, function = _WALKS[name].split(".")
    return getattr(import_module(f"{__package__}.{module}"), function)(data)


def divided(parts: Iterable[Part | Undecoded]) -> list[Part]:
    """The parts with each metadata block split into its entries. An unreadable one stays whole."""
    return [inner for one in parts if isinstance(one, Part) for inner in _entries(one)]


def _entries(block: Part) -> list[Part]:
    if block.name in _INNER and not block.key:
        with suppress(CutError, *_MALFORMED):
            return divided(_INNER[block.name](memoryview(block.value)))
    return [block]
