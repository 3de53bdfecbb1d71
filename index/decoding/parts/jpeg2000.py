"""The boxes and the codestream of a JPEG 2000 file (ITU-T T.800, annexes A and I)."""

import struct

from index.decoding.parts import part
from index.decoding.parts.boxes import boxes
from index.decoding.parts.part import CutError, Part, Parts, Undecoded

_START = b"\xff\x4f\xff\x51"
_SIZE, _CODING, _COMMENT, _TILE, _END = 0xFF51, 0xFF52, 0xFF64, 0xFF90, 0xFFD9
_UUIDS = {
    bytes.fromhex("be7acfcb97a942e89c71999491e3afac"): part.XMP,
    b"JpgTiffExif->JP2": part.EXIF,
    bytes.fromhex("b14bf8bd083d4b43a5ae8cd7d5a6ce03"): part.GEOREFERENCING,
}
_SRGB, _GREY = b"\0\0\0\x10", b"\0\0\0\x11"


def walk(data: memoryview) -> Parts:
    return _codestream(data) if data[:4] == _START else _boxes(data)


def _boxes(data: memoryview) -> Parts:
    for box in boxes(data, (b"jp2c",)):
        kind, body = box.kind, box.body
        if kind == b"jp2c":
            yield from _codestream(body)
        elif kind == b"jp2h":
            yield from _boxes(body)
        elif kind == b"uuid" and bytes(body[:16]) in _UUIDS:
            yield Part(_UUIDS[bytes(body[:16])], body[16:])
        elif kind == b"colr" and body[0] != 1:
            yield Part(part.PROFILE, body[3:])
        elif kind == b"colr":
            if body[3:] not in (_SRGB, _GREY):
                yield Undecoded(part.COLOURS)
        elif kind not in (b"jP  ", b"ftyp", b"ihdr", b"cdef"):
            yield from box.unknown()


def _codestream(data: memoryview) -> Parts:
    place, coding = 2, part.LOSSY
    while (marker := part.number(data, place, 2)) != _END:
        if marker < 0xFF00:
            raise CutError
        length = 2 + part.number(data, place + 2, 2)
        if marker == _TILE:
            length = part.number(data, place + 6, 4) or len(data) - 2 - place
        body = part.taken_from(data, place, max(length, 4))[4:]
        if marker == _TILE:
            yield Part(coding, body)
        elif marker == _CODING and body[9]:  # the reversible wavelet
            coding = part.LOSSLESS
        elif marker == _COMMENT:
            yield from part.comment(part.TEXT, body[2:])
        elif marker == _SIZE and {depth for depth, *_ in struct.iter_unpack("3B", body[36:])} != {
            7
        }:
            yield Undecoded(part.DEPTH)
        place += 4 + len(body)
    yield from part.unless_blank(part.TRAILING, data[place + 2 :])
