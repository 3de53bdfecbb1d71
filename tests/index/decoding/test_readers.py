import io
import shutil
import struct
import subprocess
import sys
import zlib

import cv2
import imagecodecs
import numpy as np
import pytest
import rawpy
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from index.decoding.exif import capture_of
from index.decoding.parts.inventory import cut_in
from index.decoding.pixels import decode
from index.decoding.readers import raw
from index.decoding.readers.mending import joined_properties, mended
from index.decoding.reading import read_picture
from index.errors import PictureError
from retrieval.demo import render, scene
from tests.files import heic, tiff, with_box
from tests.tools import encoded, names, overlap

PLAIN = render(scene(2)[0])
RGB, GREY = np.asarray(PLAIN), np.asarray(PLAIN.convert("L"))
DEEP = RGB * np.uint16(257)


def psd(planes, mode=3):
    header = struct.pack(">4sH6xHIIHH", b"8BPS", 1, *planes.shape, 8 * planes.itemsize, mode)
    return header + bytes(14) + planes.astype(planes.dtype.newbyteorder(">")).tobytes()


def png_with(kind, data, checksum=None):
    plain, checksum = encoded(PLAIN, "PNG"), checksum or zlib.crc32(kind + data)
    return (
        plain[:33] + struct.pack(f">I4s{len(data)}sI", len(data), kind, data, checksum) + plain[33:]
    )


def dng(preview=None, orientation=1):
    """A sensor's view of PLAIN, with a thumbnail or with a preview."""
    linear = (RGB / 255) ** 2.2 * 4095
    mosaic = linear[..., 1].copy()
    mosaic[::2, ::2], mosaic[1::2, 1::2] = linear[::2, ::2, 0], linear[1::2, 1::2, 2]
    camera = [(271, "s", 0, "Maker"), (272, "s", 0, "Model"), (274, "H", 1, orientation)]
    camera += [(50706, "B", 4, (1, 4, 0, 0)), (0x9003, "s", 0, "2020:01:02 03:04:05")]
    sensor = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2)), (50717, "H", 1, 4095)]
    with tifffile.TiffWriter(file := io.BytesIO()) as writer:
        first = RGB[::8, ::8] if preview is None else np.asarray(preview)
        options = {} if preview is None else {"compression": "jpeg", "rowsperstrip": len(first)}
        writer.write(first, subfiletype=1, subifds=1, extratags=camera, metadata=None, **options)
        writer.write(mosaic.astype(np.uint16), photometric="cfa", extratags=sensor, metadata=None)
    return file.getvalue()


IN_COLOUR = {
    "big-endian BigTIFF": lambda: tiff(RGB, bigtiff=True, byteorder=">"),
    "planar 16-bit TIFF": lambda: tiff(np.moveaxis(DEEP, 2, 0), photometric="rgb"),
    "float TIFF": lambda: tiff(
        RGB / np.float32(255), photometric="rgb", compression="lzw", predictor=3
    ),
    "JPEG in TIFF": lambda: tiff(RGB, compression="jpeg"),
    "CMYK TIFF": lambda: encoded(PLAIN.convert("CMYK"), "TIFF"),
    "YCbCr TIFF": lambda: encoded(PLAIN.convert("YCbCr"), "TIFF"),
    "palette TIFF": lambda: encoded(PLAIN.quantize(256), "TIFF"),
    "TIFF with a spare channel": lambda: tiff(np.dstack([RGB, 0 * GREY]), extrasamples=[0]),
    "lossless JPEG": lambda: imagecodecs.jpeg8_encode(RGB.repeat(2, 0).repeat(2, 1), lossless=True),
    "JPEG with stray bytes": lambda: encoded(PLAIN, "JPEG")[:-2] + b"\1\xff\x61stray\xff\xd9",
    "12 bits in a 16-bit PNG": lambda: imagecodecs.png_encode(DEEP >> 4),
    "PNG with a bad text": lambda: png_with(b"tEXt", b"Title\0x", checksum=1),
    "PNG with a huge profile": lambda: png_with(b"iCCP", b"p\0\0" + zlib.compress(bytes(3 << 20))),
    "JPEG 2000 with an offset": lambda: encoded(
        PLAIN.resize((1280, 960)), "JPEG2000", offset=(3, 5), tile_size=(2048, 2048)
    ),
    "16-bit PSD": lambda: psd(np.moveaxis(DEEP, 2, 0)),
    "PSD with a selection": lambda: psd(np.moveaxis(np.dstack([RGB, 0 * GREY]), 2, 0)),
    "JPEG XL": lambda: imagecodecs.jpegxl_encode(RGB, level=90),
    "10-bit JPEG XL": lambda: imagecodecs.jpegxl_encode(DEEP >> 6, bitspersample=10, lossless=True),
    "Lab PSD": lambda: psd(np.moveaxis(cv2.cvtColor(RGB, cv2.COLOR_RGB2Lab), 2, 0), mode=9),
    "HEIC": lambda: heic(PLAIN, quality=80),
    "PDF": lambda: encoded(PLAIN, "PDF"),
    "RAW with a preview": lambda: dng(PLAIN),
}
IN_GREY = {
    "white is zero": lambda: tiff(65535 - GREY * np.uint16(257), photometric="miniswhite"),
    "JPEG XL": lambda: imagecodecs.jpegxl_encode(GREY, lossless=True),
}


def gap(content, pixels):
    return np.abs(read_picture(content).rgb.astype(int) - read_picture(pixels).rgb).mean()


@pytest.mark.parametrize("kind", IN_COLOUR)
def test_each_kind_of_file_shows_its_picture(kind):
    assert gap(IN_COLOUR[kind](), RGB) < 3


@pytest.mark.parametrize("kind", IN_GREY)
def test_each_kind_of_grey_file_shows_its_picture(kind):
    assert gap(IN_GREY[kind](), GREY) < 1


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_ycbcr_tiff_is_oriented_once(orientation):
    plain, ycbcr = (
        encoded(PLAIN.convert(mode), "TIFF", tiffinfo={274: orientation})
        for mode in ("RGB", "YCbCr")
    )
    assert gap(ycbcr, plain) < 3


def test_a_raw_that_cannot_be_unpacked_keeps_its_exif_and_any_preview_will_do(monkeypatch):
    class Unhelpful(rawpy.RawPy):
        other = property(lambda _: pytest.fail("the sensor was unpacked for its date"))

        def extract_thumb(self):
            raise NotImplementedError("H.265")

    monkeypatch.setattr(rawpy, "RawPy", Unhelpful)
    picture = decode(dng(PLAIN), None, None, 1)
    assert (picture.size, picture.capture.taken.year) == ((640, 480), 2020)


def test_a_cr3s_exif_is_read_from_its_boxes():
    first, inner = Image.Exif(), Image.Exif()
    first[272], inner[0x9003] = "Canon EOS R6", "2021:06:05 14:30:00"
    canon = bytes.fromhex("85c0b687820f11e08111f4ce462b6a48")
    for kind, exif in ((b"CMT1", first), (b"CMT2", inner)):
        canon = with_box(canon, kind, exif.tobytes()[6:])
    content = memoryview(with_box(b"", b"moov", with_box(b"", b"uuid", canon)))
    capture = capture_of(lambda: raw._exif_of_cr3(content))
    assert (capture.camera, capture.taken.isoformat()) == ("Canon EOS R6", "2021-06-05T14:30:00")


def test_a_fax_is_black_on_white():
    ink = Image.fromarray(GREY > 128)
    assert gap(encoded(ink, "TIFF", compression="group4"), ink) < 1


def test_measurements_are_stretched_to_be_seen():
    heights = 2000 + GREY / np.float32(100)
    heights[:9] = -9999
    assert np.ptp(read_picture(tiff(heights)).rgb[20:]) > 240


@pytest.mark.parametrize("preview", [None, PLAIN])
def test_a_raw_is_found_upright_and_is_no_duplicate_of_its_jpeg(empty, tmp_path, preview):
    (folder := tmp_path / "shoot").mkdir()
    (folder / "shot.dng").write_bytes(dng(preview, orientation=6))
    (upright := PLAIN.transpose(Image.Transpose.ROTATE_270)).save(folder / "shot.jpg", quality=95)
    assert empty.index(folder).added == 2
    hits = empty.search(upright, confident=True)
    assert sorted(names(hits)) == ["shot.dng", "shot.jpg"]
    assert all(overlap(hit.matches[0].box, (0, 0, 480, 640)) > 0.95 for hit in hits)
    assert [group.kind for group in empty.groups()] == ["edit"]


def test_a_pdfs_pages_are_hits_and_a_query_says_which_it_used(small, folder, demo, tmp_path):
    pages = [Image.open(demo.scene(number)) for number in (7, 8, 3)]
    pages[0].save(book := tmp_path / "book.pdf", save_all=True, append_images=pages[1:])
    results = small.search(book, 1, page=3)
    assert (names(results), "3 pages, and page 3" in results.notes[0]) == (["3.jpg"], True)
    with pytest.raises(PictureError, match="no page 4"):
        small.search(book, page=4)
    shutil.copy(book, folder)
    assert (small.index().added, small.search(demo.scene(8))[0].page) == (1, 2)


def test_a_preview_is_no_page_and_a_bad_page_costs_only_itself(empty, demo, tmp_path):
    (folder := tmp_path / "scans").mkdir()
    with tifffile.TiffWriter(book := folder / "book.tif") as writer:
        for number in range(3):
            page = np.asarray(Image.open(demo.scene(number)))
            writer.write(page[::4, ::4], subfiletype=1)
            writer.write(page, compression="zlib")
    with tifffile.TiffFile(book) as written, book.open("r+b") as file:
        file.seek(written.pages[3].dataoffsets[0])
        file.write(bytes(99))
    seen = []
    report = empty.index(folder, progress=lambda *told: seen.append(told))
    assert (report.added, report.failed[str(book)][:7]) == (1, "page 2:")
    assert [(row["page"], row["width"]) for row in empty.list()] == [(1, 640), (3, 640)]
    assert (("Indexing", 3, 3) in seen, len(empty.list(failed=True))) == (True, 1)


def test_a_tiny_file_that_claims_a_vast_webp_is_refused():
    frame = b"VP8L" + struct.pack("<IBI", 16, 0x2F, 15_000 | 15_000 << 14) + bytes(11)
    with pytest.raises(PictureError, match="memory"):
        read_picture(b"RIFF" + struct.pack("<I", len(frame) + 4) + b"WEBP" + frame)


def test_pillows_limits_stay_as_the_program_has_them(demo, tmp_path):
    program = (
        "import sys, retrieval; from PIL import Image, PngImagePlugin as Png\n"
        "limits = lambda: (Image.MAX_IMAGE_PIXELS, Png.MAX_TEXT_CHUNK)\n"
        "before = limits(); retrieval.match(sys.argv[1], sys.argv[1]); assert limits() == before"
    )
    subprocess.run([sys.executable, "-c", program, demo.scene(0)], check=True)


@given(st.booleans(), st.binary(max_size=30))
def test_a_sound_jpeg_is_left_as_it_is_whatever_follows_it(progressive, trailer):
    content = encoded(PLAIN.reduce(16), "JPEG", progressive=progressive) + trailer
    assert mended(memoryview(content), "JPEG", cut_in(memoryview(content), "JPEG")) is None


@given(st.lists(st.binary(max_size=9), min_size=2, max_size=2), st.binary(max_size=40))
def test_property_boxes_are_joined_and_nothing_moves(entries, rest):
    boxes = b"".join(struct.pack(">I4sII", 16 + len(one), b"ipma", 0, 1) + one for one in entries)
    joined = joined_properties(boxes + rest)
    assert joined.startswith(struct.pack(">I4sII", len(boxes), b"ipma", 0, 2) + b"".join(entries))
    assert joined[len(boxes) :] == rest
    assert len(joined_properties(broken := rest + b"ipma" + rest)) == len(broken)
