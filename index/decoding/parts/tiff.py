"""The directories of a TIFF, or of EXIF, which is laid out as one."""

import struct
from collections.abc import Iterator
from typing import Any

from PIL.ExifTags import GPS, IFD, Base

from index.decoding.parts import part
from index.decoding.parts.part import CutError, Part, Parts, Undecoded

Tags = dict[int, Any]  # each value is bytes, or a tuple of numbers

# By type: the code of a value for `struct`, and how many of those it has.
_TYPES = {3: "H", 4: "I", 5: "II", 6: "b", 8: "h", 9: "i", 10: "ii", 11: "f", 12: "d", 13: "I"}
_TYPES |= {16: "Q", 17: "q", 18: "Q"} | dict.fromkeys((1, 2, 7, 129), "s")
_STRIPS = (
    (Base.StripOffsets, Base.StripByteCounts),
    (Base.TileOffsets, Base.TileByteCounts),
    (Base.JpegIFOffset, Base.JpegIFByteCount),
)
_INNER = (IFD.Exif, IFD.GPSInfo, IFD.Interop)
_LOSSY = (6, 7, 33003, 33005, 34712, 34892, 50001, 50002, 52546)  # compressions
_JPEG, _YCBCR, _IMAGE_DEPTH, _PADDING = 7, 6, 32997, 0xEA1C
# Tags that are ignored: how the pixels are laid out, and which program saved them.
_IGNORED = {
    Base[name]
    for name in """NewSubfileType SubfileType ImageWidth ImageLength BitsPerSample Compression
    PhotometricInterpretation FillOrder Orientation SamplesPerPixel RowsPerStrip XResolution
    YResolution PlanarConfiguration T4Options T6Options ResolutionUnit PageNumber Software Predictor
    ColorMap TileWidth TileLength ExtraSamples SampleFormat JPEGTables YCbCrSubSampling SubIFDs
    YCbCrPositioning ReferenceBlackWhite ExifVersion ComponentsConfiguration FlashPixVersion
    CompressedBitsPerPixel ColorSpace ExifImageWidth ExifImageHeight""".split()
} | {*_INNER, _PADDING, *(tag for pair in _STRIPS for tag in pair)}
_BLOCKS: dict[int, str] = {Base.XMLPacket: part.XMP, Base.ImageResources: part.PHOTOSHOP}
_BLOCKS |= {Base.InterColorProfile: part.PROFILE}
_SRGB: Tags = {
    Base.WhitePoint: (0.3127, 0.329),
    Base.PrimaryChromaticities: (0.64, 0.33, 0.3, 0.6, 0.15, 0.06),
}
_NAMES = {
    tag: name
    for name, tags in {
        part.TAKEN: (0x9003, 0x9004, 0x9011, 0x9012, 0x9291, 0x9292),
        part.DATE: (Base.DateTime,),
        part.CAPTION: (Base.ImageDescription, Base.UserComment, 0x9C9B, 0x9C9C, 0x9C9F),
        part.CREDIT: (Base.Artist, Base.Copyright, Base.XPAuthor),
        part.KEYWORDS: (Base.XPKeywords,),
        part.RATING: (Base.Rating, Base.RatingPercent),
        part.CAMERA: (Base.Make, Base.Model, Base.ExposureTime, Base.FNumber, Base.LensModel),
        part.GEOREFERENCING: (33550, 33922, 34264, 34735, 34736, 34737),
        "maker notes": (Base.MakerNote,),
        "IPTC entries": (Base.IPTCNAA,),
        "layers": (37724,),
    }.items()
    for tag in tags
}
_SAVED = (Base.DateTime, Base.SubsecTime, Base.OffsetTime)


def walk(data: memoryview) -> Parts:
    reader, pages = _Reader(data), 0
    for tags in reader.chain():
        strips = reader.strips(tags)
        if _first(tags, Base.NewSubfileType, 0) & 0b101:  # a reduction or a mask
            yield from (Part(part.FURTHER, strip) for strip in strips)
        else:
            yield from _page(tags, strips)
            pages += 1
        yield from reader.entries(tags, f"page {pages} " if pages > 1 else "")
    yield from part.unexplained(data, reader.spans)


def walk_exif(data: memoryview) -> Parts:
    reader = _Reader(data := data[6:] if part.has(data, 0, b"Exif\0\0") else data)
    for number, tags in enumerate(reader.chain()):
        yield from (Part(part.PREVIEW, strip) for strip in reader.strips(tags))
        if number:  # the preview's
            tags.pop(Base.XResolution, None)
        yield from reader.entries(tags, "")
    yield from part.unexplained(data, reader.spans)


def _page(tags: Tags, strips: list[memoryview]) -> Parts:
    compression = _first(tags, Base.Compression, 1)
    if compression != 1:  # else zeros may be black
        name = part.LOSSY if compression in _LOSSY else part.LOSSLESS
        yield from (Part(name, strip) for strip in strips)
    colours = _first(tags, Base.PhotometricInterpretation, 1)
    converted = colours >= _YCBCR and (colours, compression) != (_YCBCR, _JPEG)
    if converted or _first(tags, _IMAGE_DEPTH, 1) > 1:
        yield from (Part(part.DEPTH, strip) for strip in strips if compression == 1)
        yield Undecoded(part.DEPTH)


def _first(tags: Tags, tag: int, default: Any) -> Any:
    return tags[tag][0] if tags.get(tag) else default


class _Reader:
    """Reads TIFF directories, and records in `spans` the bytes that it has accounted for."""

    def __init__(self, data: memoryview) -> None:
        self._data, self._order = data, {b"II": "<", b"MM": ">"}[bytes(data[:2])]
        self._big = self._numbers("H", 2) == (43,)
        self._offset = "Q" if self._big else "I"
        self._seen, self._read = set[int](), 0
        self.spans = [(0, 16 if self._big else 8)]

    def chain(self) -> Iterator[Tags]:
        (place,) = self._numbers(self._offset, 8 if self._big else 4)
        while place and place not in self._seen:
            tags, place = self._directory(place)
            yield tags

    def strips(self, tags: Tags) -> list[memoryview]:
        spans = [
            span
            for starts, lengths in _STRIPS
            for span in zip(tags.get(starts, ()), tags.get(lengths, ()), strict=False)
        ]
        self.spans += spans
        part.taken_from(self._data, 0, max(map(sum, spans), default=0))
        return [part.taken_from(self._data, *span) for span in spans]

    def entries(self, tags: Tags, prefix: str) -> Parts:
        """The parts in a directory's tags, and in the directories that it points to."""
        tags = tags | self._inner(tags, IFD.Exif)
        if self._inner(tags, IFD.Interop).get(1, b"")[:3] == b"R03":  # Adobe RGB
            yield Part(part.COLOURS, b"R03")
        for tag, value in self._inner(tags, IFD.GPSInfo).items():
            if tag != GPS.GPSVersionID:
                yield from _entry(part.PLACE, value, f"{prefix}{tag}")
        for place in tags.get(Base.SubIFDs, ()):
            below, _ = self._directory(place)
            yield from (Part(part.FURTHER, strip) for strip in self.strips(below))
            yield from self.entries(below, f"{prefix}below ")
        if Base.XResolution in tags:
            across = _first(tags, Base.XResolution, 0)
            units = {2: 1, 3: 2.54}.get(_first(tags, Base.ResolutionUnit, 2))
            yield from part.resolution(across, _first(tags, Base.YResolution, across), units)
        for tag in tags.keys() - _IGNORED - {*(_SAVED if Base.DateTimeOriginal in tags else ())}:
            value = tags[tag]
            if tag in _BLOCKS and isinstance(value, bytes):
                yield Part(_BLOCKS[tag], value)
            elif value != _SRGB.get(tag):
                yield from _entry(_NAMES.get(tag, "other EXIF tags"), value, f"{prefix}{tag}")

    def _inner(self, tags: Tags, tag: int) -> Tags:
        return self._directory(place)[0] if (place := _first(tags, tag, 0)) else {}

    def _directory(self, place: int) -> tuple[Tags, int]:
        if place in self._seen:
            raise ValueError("its directories form a circle")
        self._seen.add(place)
        counter, width = ("Q", 8) if self._big else ("H", 4)
        (count,), tags = self._numbers(counter, place), {}
        first, size = place + struct.calcsize(counter), 4 + 2 * width
        for start in range(first, first + count * size, size):
            tag, kind, values = self._numbers(f"HH{self._offset}", start)
            if not tag and not kind:
                raise CutError
            if tag in tags:
                raise ValueError("a tag stands twice")
            tags[tag] = self._value(_TYPES[kind], values, start + 4 + width, width)
        self.spans.append((place, first - place + count * size + width))
        return tags, self._numbers(self._offset, first + count * size)[0]

    def _value(self, code: str, count: int, place: int, room: int) -> Any:
        length = count * struct.calcsize(code)
        if length > room:
            (place,) = self._numbers(self._offset, place)
            self.spans.append((place, length))
        self._read += length
        if self._read > 100 * len(self._data):
            raise ValueError("its tags share their values without end")
        values = self._numbers(f"{count * len(code)}{code[0]}", place)
        if len(code) == 2:  # fractions, which writers reduce and round
            pairs = zip(values[::2], values[1::2], strict=True)
            return tuple(float(f"{top / bottom:.7g}") if bottom else 0 for top, bottom in pairs)
        return values[0] if code == "s" else values

    def _numbers(self, code: str, place: int) -> tuple[Any, ...]:
        layout = struct.Struct(self._order + code)
        return layout.unpack(part.taken_from(self._data, place, layout.size))


def _entry(name: str, value: Any, key: str) -> Parts:
    if isinstance(value, bytes):
        yield from part.comment(name, value.removeprefix(b"ASCII\0\0\0"), key)
    else:
        yield Part(name, repr(value).encode(), key)
