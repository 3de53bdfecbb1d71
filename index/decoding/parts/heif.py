"""The items of a HEIF or AVIF file (ISO/IEC 23008-12)."""

from collections import defaultdict
from collections.abc import Iterator

from index.decoding.parts import part
from index.decoding.parts.boxes import Box, boxes
from index.decoding.parts.part import Part, Parts, Undecoded

PADDING = 7  # pixels that an encoder may add to a side, and crop away again
LEAST_SIDE = 64  # ... and the side to which it pads a tiny picture

_TABLES = (b"hdlr", b"pitm", b"iinf", b"iloc", b"iref", b"iprp", b"dinf", b"idat")
_DECODED = (b"ispe", b"pixi", b"irot", b"imir", b"auxC", b"hvcC", b"av1C", b"clap")
_ALPHA = (b"urn:mpeg:hevc:2015:auxid:1\0", b"urn:mpeg:mpegB:cicp:systems:auxiliary:alpha\0")
_SRGB_PRIMARIES, _SRGB_CURVES = (1, 2), (1, 2, 6, 13)  # ITU-T H.273; 2 is "not said"


class _Fields:
    """Reads the fields of an ISO FullBox in order."""

    def __init__(self, body: memoryview) -> None:
        self._body, self._place = body, 0
        self.version, self.flags = self.next(1), self.next(3)

    def next(self, length: int) -> int:
        self._place += length
        return part.number(self._body, self._place - length, length)

    def item(self, wide_from: int) -> int:
        """An item's number, or a count of items. Later versions have wider ones."""
        return self.next(4 if self.version >= wide_from else 2)

    def rest(self) -> memoryview:
        return self._body[self._place :]


def walk(data: memoryview) -> Parts:
    top = list(boxes(data, (b"meta", b"mdat", b"moov")))
    if any(box.kind == b"moov" for box in top):  # a sequence, perhaps with sound
        yield Part("a video track", data)
        return
    (meta,) = (box for box in top if box.kind == b"meta")
    inner = list(boxes(meta.body[4:]))
    tables = {box.kind: box for box in inner}
    spans = dict(_locations(tables, meta.start + 4))
    yield from _items(
        {item: [part.taken_from(data, *span) for span in spans[item]] for item in spans}, tables
    )
    framing = [(box.start - box.header, box.header) for box in top]
    for box in top:
        if box.kind != b"mdat":
            framing.append((box.start, len(box.body)))
        if box.kind not in (b"ftyp", b"meta", b"mdat"):
            yield from box.unknown()
    yield from (one for box in inner if box.kind not in _TABLES for one in box.unknown())
    yield from part.unexplained(data, [*framing, *(one for some in spans.values() for one in some)])


def _items(contents: dict[int, list[memoryview]], tables: dict[bytes, Box]) -> Parts:
    """The parts that the items hold. The picture is the primary item with its tiles and alpha."""
    properties, references = _properties(tables[b"iprp"]), list(_references(tables.get(b"iref")))
    primary = _Fields(tables[b"pitm"].body).item(1)
    picture = {primary} | {
        item
        for kind, item, other in references
        if (kind, other) == (b"auxl", primary)
        and any(
            box.kind == b"auxC" and bytes(box.body[4:]).startswith(_ALPHA)
            for box in properties[item]
        )
    }
    picture |= {tile for kind, item, tile in references if kind == b"dimg" and item in picture}
    thumbnails = {item for kind, item, other in references if (kind, other) == (b"thmb", primary)}
    coding = part.LOSSLESS if any(map(_keeps_rgb, properties[primary])) else part.LOSSY
    for item, kind, about in _kinds(tables[b"iinf"]):
        pieces = contents.get(item, [])
        if item in picture:
            for piece in pieces:
                part.check_end(piece)
                yield Part(coding, piece)
            yield from _described(properties[item])
        elif kind == b"Exif":
            content = b"".join(pieces)
            yield Part(part.EXIF, content[4 + int.from_bytes(content[:4]) :])
        elif kind == b"mime" and b"application/rdf+xml" in about:
            yield Part(part.XMP, b"".join(pieces))
        elif item not in thumbnails:
            yield Part(part.FURTHER if properties[item] else part.UNKNOWN, b"".join(pieces))


def _keeps_rgb(box: Box) -> bool:
    """Whether a colour box names the identity matrix, which only lossless coding has use for."""
    return (
        box.kind == b"colr" and part.has(box.body, 0, b"nclx") and not part.number(box.body, 8, 2)
    )


def _described(properties: list[Box]) -> Parts:
    for box in properties:
        kind, body = box.kind, box.body
        if kind == b"colr" and not part.has(body, 0, b"nclx"):
            yield Part(part.PROFILE, body[4:])
        elif kind == b"colr":
            primaries, curve = part.number(body, 4, 2), part.number(body, 6, 2)
            if primaries not in _SRGB_PRIMARIES or curve not in _SRGB_CURVES:
                yield Part(part.COLOURS, body[4:8])
        elif kind == b"pasp":
            yield from part.resolution(part.number(body, 0, 4), part.number(body, 4, 4), None)
        elif (kind == b"hvcC" and body[17] & 7) or (kind == b"av1C" and body[2] & 0x40):
            yield Undecoded(part.DEPTH)
        elif kind not in _DECODED:
            yield from box.unknown()
    if _is_cropped({box.kind: box.body for box in properties}):
        yield Undecoded("pixels outside its crop")


def _is_cropped(properties: dict[bytes, memoryview]) -> bool:
    if b"clap" not in properties:
        return False
    size, crop = properties[b"ispe"][4:], properties[b"clap"]
    return any(
        part.number(size, 4 * axis, 4)
        > max(
            part.number(crop, 8 * axis, 4) / part.number(crop, 8 * axis + 4, 4) + PADDING,
            LEAST_SIDE,
        )
        for axis in range(2)
    )


def _kinds(table: Box) -> Iterator[tuple[int, bytes, bytes]]:
    """Each item, its type, and its name with any MIME type."""
    (fields := _Fields(table.body)).item(1)
    for box in boxes(fields.rest()):
        item = (entry := _Fields(box.body)).item(3)
        yield item, bytes(entry.rest()[2:6]), bytes(entry.rest()[6:])


def _locations(tables: dict[bytes, Box], meta: int) -> Iterator[tuple[int, list[tuple[int, int]]]]:
    """Each item with the spans of its bytes. `meta` is where the tables start in the file."""
    fields = _Fields(tables[b"iloc"].body)
    (offset, length), (base, index) = (divmod(fields.next(1), 16) for _ in range(2))
    for _ in range(fields.item(2)):
        item, method = fields.item(2), fields.next(2 if fields.version else 0)
        if fields.next(2) or method > 1 or not length:
            raise ValueError("an item lies in another file or item")
        start = fields.next(base) + (meta + tables[b"idat"].start if method else 0)
        spans = []
        for _ in range(fields.next(2)):
            fields.next(index if fields.version else 0)
            spans.append((start + fields.next(offset), fields.next(length)))
        yield item, spans


def _references(table: Box | None) -> Iterator[tuple[bytes, int, int]]:
    if table:
        width = 4 if table.body[0] else 2
        for kind, body, *_ in boxes(table.body[4:]):
            for place in range(width + 2, len(body), width):
                yield kind, part.number(body, 0, width), part.number(body, place, width)


def _properties(table: Box) -> dict[int, list[Box]]:
    container, *associations = boxes(table.body)
    listed, found = list(boxes(container.body)), defaultdict[int, list[Box]](list)
    for fields in (_Fields(box.body) for box in associations):
        width = 2 if fields.flags & 1 else 1
        for _ in range(fields.next(4)):
            item = fields.item(1)
            numbers = (fields.next(width) % 2 ** (8 * width - 1) for _ in range(fields.next(1)))
            found[item] += [listed[number - 1] for number in numbers if number]
    return found
