"""What people and their programs write about a picture: XMP, and Photoshop's resources with IPTC.

Each entry is a part, so that a file which has gained one still contains the file that it was.
"""

from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

from index.decoding.parts import part
from index.decoding.parts.part import Part, Parts

_RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
_ADOBE = "{http://ns.adobe.com/%s/}%s"
# Entries that are ignored: how the pixels are laid out, and which program saved them when.
_IGNORED = {
    f"{_RDF}about",
    "{http://purl.org/dc/elements/1.1/}format",
    *(_ADOBE % ("xap/1.0", name) for name in ("CreatorTool", "ModifyDate", "MetadataDate")),
    _ADOBE % ("xap/1.0/mm", "InstanceID"),
    *(_ADOBE % ("tiff/1.0", name) for name in ("Orientation", "ImageWidth", "ImageLength")),
    *(_ADOBE % ("exif/1.0", name) for name in ("PixelXDimension", "PixelYDimension", "ColorSpace")),
    *(_ADOBE % ("photoshop/1.0", name) for name in ("ColorMode", "ICCProfile")),
}
_XMP_NAMES = {
    name: words
    for words, names in {
        part.CAPTION: "description title Headline",
        part.KEYWORDS: "subject hierarchicalSubject",
        part.RATING: "Rating Label",
        part.CREDIT: "creator rights Credit",
        part.TAKEN: "DateTimeOriginal DateCreated CreateDate",
        part.PLACE: "GPSLatitude GPSLongitude Location City Country",
    }.items()
    for name in names.split()
}
_IPTC_NAMES = {5: part.CAPTION, 105: part.CAPTION, 120: part.CAPTION, 25: part.KEYWORDS}
_IPTC_NAMES |= {55: part.TAKEN, 60: part.TAKEN, 80: part.CREDIT, 116: part.CREDIT, 90: part.PLACE}
_IPTC_FRAMING = (b"\1\0", b"\1\x5a", b"\2\0")  # the records' versions, and the character set
_IPTC, _IPTC_DIGEST, _THUMBNAIL = 0x404, 0x425, 0x40C


def walk_xmp(data: memoryview) -> Parts:
    root = ElementTree.fromstring(bytes(data).strip(b"\0 \r\n"))
    (statements,) = [root] if root.tag == f"{_RDF}RDF" else root
    for description in statements:
        for name, value in _entries(description):
            if name not in _IGNORED and value:
                words = _XMP_NAMES.get(name.rpartition("}")[2], "other XMP entries")
                yield Part(words, repr(value).encode(), name)


def _entries(description: ElementTree.Element) -> Iterator[tuple[str, Any]]:
    """Each XMP property's name and value. A plain one may be an attribute or an element."""
    yield from description.attrib.items()
    for entry in description:
        unordered = [child.tag for child in entry] == [f"{_RDF}Bag"] and not entry.attrib
        yield from ((entry.tag, _value(one)) for one in (entry[0] if unordered else [entry]))


def _value(element: ElementTree.Element) -> Any:
    text = ((element.text or "") + "".join(child.tail or "" for child in element)).strip()
    inner = [*sorted(element.attrib.items()), *((child.tag, _value(child)) for child in element)]
    return (text, inner) if inner else text


def walk_photoshop(data: memoryview) -> Parts:
    place = 0
    while part.has(data, place, b"8BIM"):
        kind, name = part.number(data, place + 4, 2), part.number(data, place + 6, 1)
        start = place + 12 + name // 2 * 2
        body = part.taken_from(data, start, part.number(data, start - 4, 4))
        yield from part.unless_blank(part.TEXT, data[place + 7 : start - 4])
        if kind == _IPTC:
            yield from _datasets(body)
        elif kind == _THUMBNAIL:
            yield Part(part.PREVIEW, body[28:])
        elif kind != _IPTC_DIGEST:
            yield Part(part.PHOTOSHOP, body, str(kind))
        place = start + len(body) + len(body) % 2
    yield from part.unless_blank(part.UNKNOWN, data[place:])


def _datasets(data: memoryview) -> Parts:
    place = 0
    while part.has(data, place, b"\x1c"):
        tag, value = (
            data[place + 1 : place + 3],
            part.taken_from(data, place + 5, part.number(data, place + 3, 2)),
        )
        if tag not in _IPTC_FRAMING:
            yield Part(_IPTC_NAMES.get(tag[1], "IPTC entries"), value, f"IPTC {tag.hex()}")
        place += 5 + len(value)
    yield from part.unless_blank(part.UNKNOWN, data[place:])
