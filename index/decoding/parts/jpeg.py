"""The segments of a JPEG (ITU-T T.81, annex B)."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from index.decoding.parts import part
from index.decoding.parts.part import CutError, Part, Parts, Undecoded

END = b"\xff\xd9"
HOLE = bytes(512)  # a sector of zeros

# In coded data, 0xFF is followed by 0, a restart marker or more padding.
_MARKER = re.compile(rb"\xff[^\0\xd0-\xd7\xff]")
_SEQUENTIAL, _PROGRESSIVE, _LOSSLESS = (0xC0, 0xC1), 0xC2, (0xC3, 0xCB)
_HUFFMAN, _SCAN, _COMMENT = 0xC4, 0xDA, 0xFE
_APPLICATIONS = range(0xE0, 0xF0)
_CODING = (*range(0xC0, 0xD0), *range(0xDA, 0xDE))
_BETWEEN_SCANS = (_HUFFMAN, 0xCC, *range(0xDA, 0xDE), _COMMENT, *_APPLICATIONS)
# By its first bytes: what a segment is a piece of, and where that piece starts.
_PIECES = {
    b"ICC_PROFILE\0": (part.PROFILE, 14),
    b"Photoshop 3.0\0": (part.PHOTOSHOP, 14),
}
_WHOLES = {
    b"Exif\0": (part.EXIF, 6),
    b"http://ns.adobe.com/xap/1.0/\0": (part.XMP, 29),
    b"http://ns.adobe.com/xmp/extension/\0": ("other XMP entries", 0),
    b"MPF\0": (part.FURTHER, 0),
    b"JFXX\0\x10": (part.PREVIEW, 6),
}


class Segment(NamedTuple):
    marker: int
    body: memoryview
    after: memoryview  # up to the next marker: a scan's coded data
    stop: int


def segments(data: memoryview) -> Iterator[Segment]:
    """The file's segments, as far as they go. The last of a whole file is its end marker."""
    found, scanned = _MARKER.search(data), False
    while found:
        start, marker = found.end(), found[0][1]
        if found[0] == END:
            yield Segment(marker, data[:0], data[start:], start)
            return
        stop = start + (0 if marker == 0xD8 else int.from_bytes(data[start : start + 2]))
        if stop > len(data) or (scanned and marker not in _BETWEEN_SCANS):
            return
        scanned |= marker == _SCAN
        found = _MARKER.search(data, stop)
        following = found.start() if found else len(data)
        yield Segment(marker, data[start + 2 : stop], data[stop:following], following)


def walk(data: memoryview) -> Parts:
    found = list(segments(data))
    markers = {segment.marker for segment in found}
    if END[1] not in markers or _has_hole(found, markers):
        raise CutError
    pieces = defaultdict[str, bytes](bytes)
    for marker, body, after, _ in found[:-1]:
        if marker == _SCAN:
            yield Part(part.LOSSLESS if markers.intersection(_LOSSLESS) else part.LOSSY, after)
            continue
        yield from part.unless_blank(part.UNKNOWN, bytes(after).rstrip(b"\xff"))
        if piece := _named(body, _PIECES):
            pieces[piece.name] += piece.value
        elif marker == _COMMENT:
            yield from part.comment(part.TEXT, body)
        elif marker not in _CODING:
            yield from _application(body)
    yield from (Part(*piece) for piece in pieces.items())
    yield from part.unless_blank(part.TRAILING, found[-1].after)
    if any(one.marker in _LOSSLESS and one.body[0] > 8 for one in found):
        yield Undecoded(part.DEPTH)


def _named(body: memoryview, known: dict[bytes, tuple[str, int]]) -> Part | None:
    for prefix, (name, start) in known.items():
        if part.has(body, 0, prefix):
            return Part(name, body[start:])
    return None


def _application(body: memoryview) -> Parts:
    if whole := _named(body, _WHOLES):
        yield whole
    elif part.has(body, 0, b"JFIF\0") and len(body) >= 14:
        dots = part.number(body, 8, 2), part.number(body, 10, 2)
        yield from part.resolution(*dots, {1: 1, 2: 2.54}.get(body[7]))
        yield from part.unless_blank(part.FURTHER, body[14:])
    elif not (part.has(body, 0, b"Adobe") and len(body) == 12):  # only names the colour transform
        yield from part.unless_blank(part.UNKNOWN, body)


def _has_hole(found: list[Segment], markers: set[int]) -> bool:
    """Whether a run of zeros in the coded data is damage, and not a flat area.

    Zeros decode as each table's first code, and only the code that ends a block repeats so.

    A progressive scan of detail, which starts past the first component, counts such blocks instead.
    """
    holed = [
        one.body
        for one in found
        if one.marker == _SCAN
        and HOLE[::128] in bytes(one.after[::128])
        and HOLE in bytes(one.after)
    ]
    if _PROGRESSIVE in markers:
        return any(header[-3] for header in holed)
    if not holed or not markers.intersection(_SEQUENTIAL):
        return False
    for body in (one.body for one in found if one.marker == _HUFFMAN):
        while len(body) > 17:
            if body[0] == 0x10:  # the table for the detail in lightness
                return body[17] != 0
            body = body[17 + sum(body[1:17]) :]
    return False
