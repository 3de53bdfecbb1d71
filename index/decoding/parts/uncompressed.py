"""BMP and Netpbm: a header, and then rows of values."""

import re
import struct

from index.decoding.parts import part
from index.decoding.parts.part import Part, Parts

_GAP = rb"((?:\s|#[^\r\n]*)+)"
_NETPBM = re.compile(rb"P(?:4%s(\d+)%s(\d+)|[56]%s(\d+)%s(\d+)%s(\d+))\s" % ((_GAP,) * 5))
_RUN_LENGTHS = (1, 2)


def walk_bmp(data: memoryview) -> Parts:
    start, header, width, height, _, bits, coding, size, across, down, colours = struct.unpack(
        "<IIiiHHIIiiI", part.taken_from(data, 10, 40)
    )
    if header < 40:  # of OS/2, with other fields
        yield Part(part.UNKNOWN, data)
        return
    if coding not in _RUN_LENGTHS:
        size = (width * bits + 31) // 32 * 4 * abs(height)
    rows = part.taken_from(data, start, size)
    palette = 4 * (colours or (2**bits if bits <= 8 else 0))
    masks = 12 if header == 40 and coding == 3 else 0
    yield from part.resolution(across, down, 0.0254)
    yield from part.unexplained(data, [(0, 14 + header + masks + palette), (start, size)])
    if bits == 32 and not coding and len(set(rows[3::4])) > 1:  # an alpha that is not declared
        yield Part(part.DEPTH, bytes(rows[3::4]))


def walk_netpbm(data: memoryview) -> Parts:
    if not (header := _NETPBM.match(data)):  # in ASCII
        yield Part(part.UNKNOWN, data)
        return
    fields = [field for field in header.groups() if field]
    width, height, white = (*map(int, fields[1::2]), 1)[:3]
    row = width * (3 if part.has(data, 0, b"P6") else 1) * (2 if white > 255 else 1)
    size = height * ((width + 7) // 8 if part.has(data, 0, b"P4") else row)
    rows = part.taken_from(data, header.end(), size)
    yield from part.comment(part.TEXT, b"".join(fields[::2]).strip().lstrip(b"#"))
    yield from part.unless_blank(part.TRAILING, data[header.end() + size :])
    if white not in (1, 255):
        yield Part(part.DEPTH, rows, str(white))
