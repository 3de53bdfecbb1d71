"""Repairing the small faults that writers leave in files, and that viewers forgive."""

import io
import struct
from typing import BinaryIO

from index.decoding.parts import jpeg
from index.decoding.parts.part import CutError
from index.worker import reserve

_BOX = struct.Struct(">I4s4sI")  # of item properties: size, type, version and flags, entries
_SIZED = ("WEBP", "HEIF", "AVIF")  # their decoders refuse a file that is shorter than it says


def mended(content: memoryview, name: str, cut: CutError | None) -> BinaryIO | None:
    """A repaired copy of the file, or None if it needs none. A truncated one gives what it has."""
    if cut and name == "JPEG":
        return io.BytesIO(ended_jpeg(content))
    if cut and name in _SIZED:
        reserve(cut.length)
        return io.BytesIO(bytes(content).ljust(cut.length, b"\0"))
    return io.BytesIO(joined_properties(bytes(content))) if name == "AVIF" else None


def ended_jpeg(content: memoryview) -> bytes:
    """A truncated JPEG with an end marker where its scans stop, in place of any zeros."""
    stop = max((segment.stop for segment in jpeg.segments(content)), default=0)
    return bytes(content[:stop]).rstrip(b"\0") + jpeg.END


def joined_properties(content: bytes) -> bytes:
    """An AVIF file with its two `ipma` boxes merged into one.

    Early AVIF writers gave the alpha a box of its own, which libavif refuses.
    """
    start = content.find(b"ipma", 4, 2**16) - 4
    if start < 0 or len(content) < start + _BOX.size:
        return content
    size, kind, flags, entries = _BOX.unpack_from(content, start)
    middle = start + size
    if size < _BOX.size or len(content) < middle + _BOX.size:
        return content
    more, *alike, added = _BOX.unpack_from(content, middle)
    stop = middle + more
    if alike != [kind, flags] or more < _BOX.size or stop > len(content) or entries + added >> 32:
        return content
    joined = _BOX.pack(size + more, kind, flags, entries + added)
    joined += content[start + _BOX.size : middle] + content[middle + _BOX.size : stop]
    return content[:start] + joined.ljust(size + more, b"\0") + content[stop:]  # nothing moves
