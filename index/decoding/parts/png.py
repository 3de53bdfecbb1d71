"""The chunks of a PNG."""

import struct
import zlib

from index.decoding.parts import part
from index.decoding.parts.part import CutError, Part, Parts, Undecoded

MOST_INFLATED = 64_000_000  # bytes of one text or profile

_DECODED = (b"IHDR", b"PLTE", b"tRNS", b"acTL", b"fcTL")  # seen in its pixels and timing
_IGNORED = (b"sRGB", b"tIME", b"bKGD", b"hIST", b"iDOT")
_SRGB = {  # as the standard has them, and as programs round them
    b"gAMA": (45455,),
    b"cHRM": (31270, 32900, 64000, 33000, 30000, 60000, 15000, 6000),
}
_SAVING = (b"Software", b"date:create", b"date:modify", b"date:timestamp")
_RAW_PROFILES = {
    b"Raw profile type exif": part.EXIF,
    b"Raw profile type APP1": part.EXIF,
    b"Raw profile type xmp": part.XMP,
    b"Raw profile type 8bim": part.PHOTOSHOP,
}


def walk(data: memoryview) -> Parts:
    place, kinds, found = 8, set[bytes](), list[Part | Undecoded]()
    while b"IEND" not in kinds:
        length, kind = struct.unpack(">I4s", part.taken_from(data, place, 8))
        if not kind.isalpha():
            raise CutError
        kinds.add(kind)
        found += _chunk(kind, part.taken_from(data, place + 8, length))
        place += length + 12
    has_exif = any(isinstance(one, Part) and one.name == part.EXIF for one in found)
    yield from (one for one in found if not (has_exif and _repeats_exif(one)))
    yield from part.unless_blank(part.TRAILING, data[place:])
    if data[24] > 8 and (b"acTL" in kinds or data[25] == 4):  # frames, or grey with alpha
        yield Undecoded(part.DEPTH)


def _repeats_exif(one: Part | Undecoded) -> bool:
    """Whether a part is one of the texts in which ImageMagick repeats each EXIF entry."""
    return isinstance(one, Part) and one.name == part.TEXT and one.key.startswith("exif:")


def _chunk(kind: bytes, body: memoryview) -> Parts:
    if kind in (b"IDAT", b"fdAT"):
        yield Part(part.LOSSLESS, body)
    elif kind == b"eXIf":
        yield Part(part.EXIF, body)
    elif kind in (b"tEXt", b"zTXt", b"iTXt", b"iCCP"):
        yield from _text(kind, bytes(body))
    elif kind == b"pHYs" and len(body) == 9:
        across, down, in_metres = struct.unpack(">IIB", body)
        yield from part.resolution(across, down, 0.0254 if in_metres else None)
    elif kind in _SRGB and len(body) == 4 * len(_SRGB[kind]):
        values = struct.unpack(f">{len(body) // 4}I", body)
        if any(abs(ours - theirs) > 10 for ours, theirs in zip(values, _SRGB[kind], strict=True)):
            yield Part(part.COLOURS, body, kind.decode())
    elif kind not in (*_DECODED, *_IGNORED) and (kind != b"IEND" or body):
        yield Part(part.UNKNOWN, body, kind.decode())


def _text(kind: bytes, body: bytes) -> Parts:
    keyword, _, text = body.partition(b"\0")
    try:
        if kind == b"iTXt":
            deflated, text = text[0], text[2:].split(b"\0", 2)[2]
            text = _inflated(text) if deflated else text
        elif kind != b"tEXt":
            text = _inflated(text[1:])
        if keyword in _RAW_PROFILES:  # ImageMagick's: a name, a length, and hexadecimal
            text = bytes.fromhex(text.split(None, 2)[2].decode())
    except zlib.error, IndexError, ValueError:
        yield Part(part.UNKNOWN, body)
        return
    if kind == b"iCCP":
        yield Part(part.PROFILE, text)
    elif keyword == b"XML:com.adobe.xmp":
        yield Part(part.XMP, text)
    elif keyword in _RAW_PROFILES:
        yield Part(_RAW_PROFILES[keyword], text)
    elif keyword not in _SAVING:
        key = keyword.decode("latin-1")
        yield from part.comment(part.TEXT, text, "" if key.lower() == "comment" else key)


def _inflated(data: bytes) -> bytes:
    text = (inflater := zlib.decompressobj()).decompress(data, MOST_INFLATED)
    if not inflater.eof or inflater.unused_data:
        raise ValueError("it is not one whole stream")
    return text
