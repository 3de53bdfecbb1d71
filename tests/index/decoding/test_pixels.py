import struct
import zlib
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from index.decoding.reading import read_picture
from index.errors import PictureError
from retrieval.demo import render, scene
from tests.tools import encoded, names, overlap

PLAIN = render(scene(2)[0])
TURNS = Image.Transpose
STORED_AS = [
    None,
    TURNS.FLIP_LEFT_RIGHT,
    TURNS.ROTATE_180,
    TURNS.FLIP_TOP_BOTTOM,
    TURNS.TRANSPOSE,
    TURNS.ROTATE_90,
    TURNS.TRANSVERSE,
    TURNS.ROTATE_270,
]
TWINS = {
    "progressive": lambda: encoded(PLAIN, "JPEG", progressive=True, quality=92),
    "cmyk": lambda: encoded(PLAIN.convert("CMYK"), "JPEG", quality=92),
    "truncated": lambda: encoded(PLAIN, "JPEG", quality=92)[:-150],
    "palette": lambda: encoded(PLAIN.quantize(256), "PNG"),
    "alpha": lambda: encoded(PLAIN.convert("RGBA"), "PNG"),
    **{
        kind: lambda kind=kind: encoded(PLAIN, kind)
        for kind in ["WEBP", "TIFF", "JPEG2000", "BMP", "GIF", "AVIF"]
    },
}


def difference(one, other):
    return np.abs(one.rgb.astype(int) - other.rgb).mean()


@pytest.mark.parametrize("kind", TWINS)
def test_each_format_gives_its_plain_twins_hit_and_box(kind, scenes):
    twin, plain = (
        scenes.search(source, 1, box=(40, 100, 340, 420)) for source in (TWINS[kind](), PLAIN)
    )
    assert names(twin) == names(plain) == ["scene-02.jpg"]
    assert overlap(twin[0].matches[0].box, plain[0].matches[0].box) > 0.95


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_is_read_upright(kind, orientation):
    exif, turn = Image.Exif(), STORED_AS[orientation - 1]
    exif[0x0112] = orientation
    stored = encoded(PLAIN if turn is None else PLAIN.transpose(turn), kind, exif=exif)
    for box in (None, (30, 60, 400, 300)):
        picture = read_picture(stored, box)
        assert picture.size == (640, 480)
        assert difference(picture, read_picture(PLAIN, box)) < 4


@pytest.mark.parametrize(("kind", "white"), [("PNG", 65535), ("TIFF", 65535), ("TIFF", 4095)])
def test_deep_pictures_are_scaled_and_not_clipped(kind, white):
    grey = PLAIN.convert("L")
    deep = Image.fromarray(np.rint(np.asarray(grey) * (white / 255)).astype(np.uint16))
    assert difference(read_picture(encoded(deep, kind)), read_picture(grey)) < 0.6


@pytest.mark.parametrize(("ink", "ground"), [(0, 255), (255, 0)])
def test_ink_on_a_transparent_ground_stays_visible(ink, ground):
    pixels = np.full((100, 100, 4), (ink, ink, ink, 0), np.uint8)
    pixels[40:60, :, 3] = 255
    rgb = read_picture(pixels).rgb
    assert (rgb[256, 256, 0], rgb[0, 0, 0]) == (ink, ground)


def test_every_page_of_a_tiff_is_a_hit_of_its_own(empty, demo, tmp_path):
    (folder := tmp_path / "scans").mkdir()
    PLAIN.save(folder / "book.tif", save_all=True, append_images=[Image.open(demo.scene(9))])
    empty.index(folder)
    assert [hit.page for hit in empty.search(demo.scene(9))] == [2, 1]


def test_tiny_blank_and_very_wide_pictures_are_indexed(small, folder, demo):
    Image.new("RGB", (1, 1)).save(folder / "dot.png")
    Image.new("RGB", (300, 200), "white").save(folder / "blank.png")
    Image.new("RGB", (1, 3000), "red").save(folder / "thread.png")
    Image.fromarray(np.hstack([Image.open(demo.scene(number)) for number in range(20, 35)])).save(
        folder / "panorama.jpg"
    )
    report = small.index()
    assert (report.added, report.failed) == (4, {})
    hits = small.search(Image.open(folder / "panorama.jpg").reduce(2), 20)
    assert names(hits)[0] == "panorama.jpg"
    assert overlap(hits[0].matches[0].box, (0, 0, 15 * 640, 480)) > 0.9
    assert len(small.search(demo.drawing("swan"), 20)) == 10


def test_a_picture_past_the_limit_is_refused_from_its_header():
    header = b"IHDR" + struct.pack(">IIBBBBB", 20_000, 20_000, 8, 2, 0, 0, 0)
    png = (
        b"\x89PNG\r\n\x1a\n\0\0\0\x0d"
        + header
        + struct.pack(">I", zlib.crc32(header))
        + b"\0\0\0\0IDAT"
    )
    with pytest.raises(PictureError, match="256 megapixels"):
        read_picture(png)


def test_an_svg_cannot_pull_in_another_file(demo):
    svg = f'<svg viewBox="0 0 40 30"><image href="{demo.scene(0)}" width="40" height="30"/></svg>'
    picture = read_picture(svg.encode())
    assert (picture.size, np.ptp(picture.rgb)) == ((40, 30), 0)


@given(
    st.sampled_from(["JPEG", "PNG", "GIF", "TIFF", "WEBP"]),
    st.integers(0, 300),
    st.binary(max_size=4),
)
def test_a_damaged_file_gives_pixels_or_our_error(kind, place, noise):
    content = encoded(PLAIN.reduce(20), kind)
    with suppress(PictureError):
        assert read_picture(content[:place] + noise + content[place + 4 :]).rgb.shape[2] == 3


@pytest.mark.parametrize("size", [(2560, 1920), (2201, 1651)])
@pytest.mark.parametrize("resolutions", [1, 6])
def test_a_large_jpeg2000_is_read_like_its_twin(size, resolutions):
    large = PLAIN.resize(size)
    picture = read_picture(encoded(large, "JPEG2000", num_resolutions=resolutions))
    assert (picture.size, difference(picture, read_picture(large)) < 3) == (size, True)
