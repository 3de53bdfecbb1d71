"""The RIFF chunks of a WebP."""

import struct

from index.decoding.parts import part
from index.decoding.parts.part import CutError, Part, Parts

_NAMES = {
    b"VP8 ": part.LOSSY,
    b"VP8L": part.LOSSLESS,
    b"ALPH": part.LOSSLESS,
    b"EXIF": part.EXIF,
    b"XMP ": part.XMP,
    b"ICCP": part.PROFILE,
}
_DECODED = (b"VP8X", b"ANIM")  # seen in its pixels and timing
_FRAME_HEADER = 16
_FLAT_PIXELS_A_BYTE = 2000  # libwebp fits about five times as many


def walk(data: memoryview) -> Parts:
    length = int.from_bytes(data[4:8], "little")
    yield from _chunks(part.taken_from(data, 12, length - 4))
    yield from part.unless_blank(part.TRAILING, data[8 + length :])


def _chunks(data: memoryview) -> Parts:
    place = 0
    while place < len(data):
        kind, length = struct.unpack("<4sI", part.taken_from(data, place, 8))
        if not any(kind):
            raise CutError
        body = part.taken_from(data, place + 8, length)
        if kind == b"VP8 ":
            width, height = (side % 2**14 for side in struct.unpack_from("<HH", body, 6))
            part.check_end(body, width * height // _FLAT_PIXELS_A_BYTE)
        if kind == b"VP8L":
            sides = int.from_bytes(body[1:5], "little")
            part.check_end(body, (sides % 2**14) * (sides >> 14 & 2**14 - 1) // _FLAT_PIXELS_A_BYTE)
        if kind == b"ANMF":
            yield from _chunks(body[_FRAME_HEADER:])
        elif kind in _NAMES:
            yield Part(_NAMES[kind], body)
        elif kind not in _DECODED:
            yield Part(part.UNKNOWN, body, repr(kind))
        place += 8 + length + length % 2
