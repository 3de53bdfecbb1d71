"""The blocks of a GIF."""

from index.decoding.parts import part
from index.decoding.parts.part import CutError, Part, Parts

_IMAGE, _EXTENSION, _END = b",!;"
_CONTROL, _COMMENT = 0xF9, 0xFE
_LOOPING = b"\x0bNETSCAPE2.0\x03\x01"
_GAMMA = b"\x0bImageMagick\x0egamma=0.454545\0"


def walk(data: memoryview) -> Parts:
    place = 13 + _palette_bytes(part.number(data, 10, 1))
    yield from part.resolution(64, data[12] + 15 if data[12] else 64, None)
    while place < len(data) and data[place] != _END:  # some writers leave the end out
        kind, label = part.taken_from(data, place, 2)
        if kind not in (_IMAGE, _EXTENSION):
            raise CutError
        start = place + 2
        if kind == _IMAGE:
            start = place + 11 + _palette_bytes(part.number(data, place + 9, 1))
        place = _after_blocks(data, start)
        body = data[start:place]
        if kind == _IMAGE:
            yield Part(part.LOSSLESS, body)
        elif label == _COMMENT:
            yield from part.comment(part.TEXT, body[1:])
        elif not _is_timing(label, body) and body != _GAMMA:
            yield Part(part.UNKNOWN, body)
    yield from part.unless_blank(part.TRAILING, data[place + 1 :])


def _is_timing(label: int, body: memoryview) -> bool:
    """Whether an extension holds only frame timing or looping, which the decoder reads."""
    return (label == _CONTROL and len(body) == 6) or body[:-3] == _LOOPING


def _palette_bytes(flags: int) -> int:
    return 3 * 2 ** ((flags & 7) + 1) if flags & 0x80 else 0


def _after_blocks(data: memoryview, place: int) -> int:
    while length := part.number(data, place, 1):
        place += length + 1
    return place + 1
