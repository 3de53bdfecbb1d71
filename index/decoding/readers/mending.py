"""Small faults that writers leave in files, and that viewers forgive."""

import io
import re
import struct
from typing import BinaryIO

_END = b"\xff\xd9"
# In a JPEG's coded data, 0xFF is followed by 0, a restart marker or more padding.
_MARKER = re.compile(rb"\xff[^\0\xd0-\xd7\xff]")
_BETWEEN_SCANS = frozenset(b"\xc4\xcc\xda\xdb\xdc\xdd\xfe" + bytes(range(0xE0, 0xF0)))
_BOX = struct.Struct(">I4s4sI")  # of item properties: size, type, version and flags, entries


def mended(file: BinaryIO, name: str) -> BinaryIO:
    mend = {"JPEG": ended_jpeg, "AVIF": joined_properties}.get(name)
    return io.BytesIO(mend(file.read())) if mend else file


def ended_jpeg(content: bytes) -> bytes:
    """With an end marker where its scans stop: libjpeg then gives what there is."""
    place, scanned = 2, False
    while found := _MARKER.search(content, place):
        start, kind = found.start(), found[0][1]
        place = start + 2 + int.from_bytes(content[start + 2 : start + 4])
        if found[0] == _END:
            return content
        if scanned and (kind not in _BETWEEN_SCANS or place > len(content)):
            return content[:start] + _END
        scanned |= kind == 0xDA
    return content + _END


def joined_properties(content: bytes) -> bytes:
    """Early AVIF writers gave the alpha an `ipma` box of its own, which libavif refuses."""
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
