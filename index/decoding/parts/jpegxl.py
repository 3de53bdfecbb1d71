"""The boxes and the image header of a JPEG XL file (ISO/IEC 18181)."""

from typing import NamedTuple

import imagecodecs

from index.decoding.parts import part
from index.decoding.parts.boxes import Box, boxes
from index.decoding.parts.part import Part, Parts, Undecoded

MOST_INFLATED = 64_000_000  # bytes of one box

_BARE = b"\xff\x0a"
_FRAMING = (b"JXL ", b"ftyp", b"jxll", b"jxli", b"jxlc", b"jxlp", b"jbrd")
# A field of the header has one of four forms, each an offset and the number of bits to add to it.
_Forms = tuple[tuple[int, int], ...]
_SIDE = ((1, 9), (1, 13), (1, 18), (1, 30))
_ENUM = ((0, 0), (1, 0), (2, 4), (18, 6))
_PREVIEW_SIDES = (((1, 6), (65, 8), (321, 10), (1345, 12)), ((16, 0), (32, 0), (1, 5), (33, 9)))
_ANIMATION = (
    ((100, 0), (1001, 0), (1, 10), (1, 30)),
    ((1, 0), (1001, 0), (1, 8), (1, 10)),
    ((0, 0), (0, 3), (0, 16), (0, 32)),
)
_GREY, _D65, _SRGB_PRIMARIES, _SRGB_CURVE = 1, 1, 1, 13


class Header(NamedTuple):
    bits: int | None = 8  # of a value; None for floats
    lossy: bool = True
    undecoded: str | None = None  # what it has besides one sRGB picture with its alpha


def walk(data: memoryview) -> Parts:
    stream = codestream(data)
    header = header_of(stream)
    yield Part(part.LOSSY if header.lossy else part.LOSSLESS, stream)
    if header.undecoded:
        yield Undecoded(header.undecoded)
    yield from metadata(data)


def holds_jpeg(data: memoryview) -> bool:
    return any(box.kind == b"jbrd" for box in boxes(data))


def codestream(data: memoryview) -> memoryview:
    if data[:2] == _BARE:
        return data
    pieces = {b"jxlc": 0, b"jxlp": 4}  # a partial one starts with its number
    found = (box for box in boxes(data, tuple(pieces)) if box.kind in pieces)
    return memoryview(b"".join(box.body[pieces[box.kind] :] for box in found))


def metadata(data: memoryview) -> Parts:
    for box in boxes(data) if data[:2] != _BARE else ():
        if box.kind == b"brob":
            inflated = imagecodecs.brotli_decode(box.body[4:], out=MOST_INFLATED)
            box = Box(bytes(box.body[:4]), memoryview(inflated), box.start, box.header)
        if box.kind == b"Exif":
            yield Part(part.EXIF, box.body[4 + int.from_bytes(box.body[:4]) :])
        elif box.kind == b"xml ":
            yield Part(part.XMP, box.body)
        elif box.kind not in _FRAMING:
            yield from box.unknown()


class _Bits:
    def __init__(self, data: memoryview) -> None:
        self._left = int.from_bytes(data[:64], "little")

    def next(self, count: int = 1) -> int:
        self._left, value = divmod(self._left, 2**count)
        return value

    def field(self, forms: _Forms) -> int:
        offset, count = forms[self.next(2)]
        return offset + self.next(count)

    def skip_size(self, forms: tuple[_Forms, _Forms] | None = None) -> None:
        """Skip a size field: a height, and a width unless a standard aspect ratio is named."""
        small = self.next()
        for side in ("height", "width"):
            if side == "height" or not self.next(3):
                self.field(forms[small]) if forms else self.next(5) if small else self.field(_SIDE)


def header_of(stream: memoryview) -> Header:
    bits, undecoded = _Bits(stream[2:]), None
    bits.skip_size()
    if bits.next():  # all is as usual
        return Header()
    if bits.next():  # the orientation, a size to show it at, a preview and an animation
        bits.next(3)
        if bits.next():
            bits.skip_size()
        if bits.next():
            bits.skip_size(_PREVIEW_SIDES)
            undecoded = part.FURTHER
        if bits.next():
            for forms in _ANIMATION:
                bits.field(forms)
            bits.next()
            undecoded = "further frames"
    if bits.next():
        return Header(None, False, part.DEPTH)
    depth = bits.field(((8, 0), (10, 0), (12, 0), (1, 6)))
    bits.next()
    extras = bits.field(((0, 0), (1, 0), (2, 4), (1, 12)))
    if extras > 1 or (extras and not bits.next()):  # other than a plain alpha
        return Header(depth, False, part.DEPTH)
    lossy = bool(bits.next())  # coded in the colour space XYB
    return Header(depth, lossy, undecoded or (None if _is_srgb(bits) else part.COLOURS))


def _is_srgb(bits: _Bits) -> bool:
    if bits.next():
        return True
    profiled, space = bits.next(), bits.field(_ENUM)
    return (
        not profiled
        and space <= _GREY
        and bits.field(_ENUM) == _D65
        and (space == _GREY or bits.field(_ENUM) == _SRGB_PRIMARIES)
        and not bits.next()  # a plain gamma
        and bits.field(_ENUM) == _SRGB_CURVE
    )
