import struct
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from PIL.ExifTags import IFD, Base

from index.decoding.parts import jpegxl
from index.decoding.parts.inventory import cut_in, inventory
from index.decoding.parts.part import CutError
from index.decoding.reading import read_picture
from tests import files
from tests.tools import encoded, exif_for

PHOTO = files.photo()
SMALL = files.in_each_format(PHOTO.reduce(6))
WHOLE = files.in_each_format(PHOTO)


def parts(content, name):
    found = inventory(memoryview(content), name).parts
    return {(one.name, one.key, bytes(one.value)) for one in found}


def names(content, name="JPEG"):
    return {one[0] for one in parts(content, name)}


@pytest.mark.parametrize("name", SMALL)
def test_a_bare_picture_is_whole_and_has_no_other_part(name):
    assert (cut_in(memoryview(SMALL[name]), name), parts(SMALL[name], name)) == (None, set())


def test_lossy_and_lossless_coding_are_told_apart():
    lossy = {name for name in SMALL if inventory(memoryview(SMALL[name]), name).lossy_bytes}
    assert lossy == {"JPEG", "WEBP", "HEIF", "AVIF", "JPEGXL"}
    for name, content in {
        "WEBP": encoded(PHOTO, "WEBP", lossless=True),
        "JPEGXL": files.jxl(PHOTO, lossless=True),
    }.items():
        assert not inventory(memoryview(content), name).lossy_bytes


@settings(max_examples=400)
@given(
    st.sampled_from(sorted(SMALL)), st.lists(st.tuples(st.integers(4, 420), st.binary(max_size=3)))
)
def test_a_garbled_file_is_cut_or_is_divided(name, changes):
    content = bytearray(SMALL[name])
    for place, garble in changes:
        content[place : place + len(garble)] = garble
    cut = cut_in(memoryview(bytes(content)), name)
    with suppress(CutError):
        inventory(memoryview(bytes(content)), name)
        assert cut is None


@given(st.sampled_from(sorted(SMALL.keys() - {"GIF"})), st.floats(0.4, 0.95))
def test_a_file_that_stops_early_is_cut(name, share):
    assert cut_in(memoryview(SMALL[name][: int(share * len(SMALL[name]))]), name)


@pytest.mark.parametrize("name", ["JPEG", "PNG", "GIF", "WEBP", "HEIF", "AVIF", "JPEG2000"])
def test_a_file_that_ends_in_zeros_is_cut(name):
    content = WHOLE[name]
    assert cut_in(memoryview(content[: len(content) // 2].ljust(len(content), b"\0")), name)


def test_zeros_are_seen_in_a_progressive_jpeg_and_a_lossless_webp():
    for name, coding, stop in (("JPEG", "progressive", -2000), ("WEBP", "lossless", None)):
        content = bytearray(encoded(PHOTO, name, quality=95, **{coding: True}))
        assert cut_in(memoryview(content), name) is None
        content[-3000:stop] = bytes(len(content[-3000:stop]))
        assert cut_in(memoryview(content), name)


def test_a_hole_in_a_jpeg_is_seen_and_a_blank_sheet_is_whole():
    content = bytearray(WHOLE["JPEG"])
    content[4096:8192] = bytes(4096)
    assert cut_in(memoryview(content), "JPEG")
    (sheet := Image.new("RGB", (2000, 2000), "white")).paste(PHOTO)
    for name in ("JPEG", "WEBP"):
        content = encoded(sheet, name, optimize=True)
        assert bytes(256) in content
        assert cut_in(memoryview(content), name) is None


@pytest.mark.parametrize("name", ["JPEG", "PNG", "GIF", "WEBP", "TIFF", "BMP", "PPM"])
def test_a_cut_file_shows_what_there_is_and_says_so(name):
    cut, whole = read_picture(WHOLE[name][: len(WHOLE[name]) * 2 // 3]), read_picture(WHOLE[name])
    rows = np.s_[-60:] if name == "BMP" else np.s_[:60]
    assert np.abs(cut.rgb[rows].astype(int) - whole.rgb[rows]).mean() < 1
    assert (cut.damage, whole.damage) == ("it is cut short or partly overwritten", None)


def test_metadata_is_the_same_parts_in_any_format_and_byte_order():
    exif, text = exif_for("2020:01:02 03:04:05", (48.5, 2.25)), files.xmp(description="Jo")
    wanted = parts(encoded(PHOTO, "JPEG", exif=exif, xmp=text), "JPEG")
    assert {one[0] for one in wanted} == {
        "a capture time",
        "a place",
        "camera details",
        "a caption",
    }
    exif.endian = "<"
    assert parts(encoded(PHOTO, "WEBP", exif=exif, xmp=text), "WEBP") == wanted
    assert parts(files.heic(PHOTO, exif=exif.tobytes(), xmp=text), "HEIF") == wanted
    png = files.with_chunk(
        encoded(PHOTO, "PNG", exif=exif), b"iTXt", b"XML:com.adobe.xmp" + bytes(5) + text
    )
    assert parts(png, "PNG") == wanted


def test_what_a_program_says_of_saving_carries_nothing():
    exif = exif_for("2020:01:02 03:04:05")
    before = parts(encoded(PHOTO, "JPEG", exif=exif), "JPEG")
    exif[Base.Software], exif[Base.DateTime] = "Editor", "2024:01:01 00:00:00"
    after = encoded(PHOTO, "JPEG", exif=exif, dpi=(72, 72), comment="Created with GIMP") + bytes(99)
    assert parts(after, "JPEG") == before


def test_parts_are_named_in_plain_words():
    (exif := Image.Exif()).get_ifd(IFD.Exif)[Base.MakerNote] = b"Acme"
    keyword = b"\x1c\2\x19\0\4lake"
    iptc = b"Photoshop 3.0\0" + b"8BIM\4\4\0\0" + struct.pack(">I", len(keyword)) + keyword
    assert names(encoded(PHOTO, "JPEG", exif=exif, dpi=(600, 600))) == {
        "maker notes",
        "a print size",
    }
    assert names(files.with_segment(SMALL["JPEG"], 0xED, iptc)) == {"keywords"}
    assert names(files.tiff(PHOTO, extratags=[(33550, "d", 3, (1, 1, 0))]), "TIFF") == {
        "georeferencing"
    }


@given(st.integers(1, 600), st.integers(1, 40), st.sampled_from([8, 10, 12, 16]), st.booleans())
def test_a_jpeg_xl_header_gives_its_depth_and_its_coding(width, height, bits, lossless):
    values = np.zeros((height, width, 3), np.uint8 if bits == 8 else np.uint16)
    coding = {"lossless": True} if lossless else {"distance": 1}
    content = memoryview(files.jxl(values, bitspersample=bits, effort=1, **coding))
    assert jpegxl.header_of(jpegxl.codestream(content))[:2] == (bits, not lossless)
