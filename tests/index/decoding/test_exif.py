import struct
from datetime import datetime

import imagecodecs
import numpy as np
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base
from PIL.TiffImagePlugin import IFDRational

from index.capture import Capture
from index.decoding.exif import capture_of, exif_in
from index.decoding.pixels import decode, read_header
from tests.tools import clutter, encoded, exif_for

SYDNEY = Capture(datetime(2021, 3, 4, 5, 6, 7), -33.85, 151.2, "Canon EOS 5D", taken_from="exif")
EXIF = exif_for("2021:03:04 05:06:07", (-33.85, 151.2)).tobytes()


def capture_in(content):
    return read_header(content)[0]


def read(exif):
    return capture_of(lambda: exif_in(exif.tobytes()))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "AVIF", "TIFF", "HEIF"])
def test_each_format_gives_its_capture_with_its_pixels_or_without(kind):
    pillow_heif.register_heif_opener()
    content = encoded(clutter(0).reduce(8), kind, exif=EXIF)
    assert capture_in(content) == decode(content, None, None, 1).capture == SYDNEY


def test_a_png_may_have_it_after_its_pixels():
    content = encoded(clutter(0).reduce(8), "PNG", exif=EXIF)
    start = content.index(b"eXIf") - 4
    end = start + 12 + int.from_bytes(content[start : start + 4])
    assert (
        capture_in(content[:start] + content[end:-12] + content[start:end] + content[-12:])
        == SYDNEY
    )


@pytest.mark.parametrize("packed", [False, True])
def test_a_jpeg_xl_has_it_in_a_box(packed):
    box = bytes(4) + EXIF[6:]
    box = b"brobExif" + imagecodecs.brotli_encode(box) if packed else b"Exif" + box
    content = imagecodecs.jpegxl_encode(np.asarray(clutter(0).reduce(8)), usecontainer=True)
    assert capture_in(bytes(content) + struct.pack(">I", len(box) + 4) + box) == SYDNEY


@pytest.mark.parametrize(
    "text",
    [
        "0000:00:00 00:00:00",
        "    :  :     :  :  ",
        "2021:02:30 01:01:01",
        "1970:01:01 00:00:00",
        "2999:01:01 00:00:00",
        "",
    ],
)
def test_an_impossible_time_is_none(text):
    assert read(exif_for(text)).taken is None


def test_a_time_keeps_its_fraction_and_zone():
    exif = exif_for("2021:03:04 05:06:07")
    exif.get_ifd(IFD.Exif).update(
        {Base.SubsecTimeOriginal: "25", Base.OffsetTimeOriginal: "-03:30"}
    )
    assert read(exif).taken.isoformat() == "2021-03-04T05:06:07.250000-03:30"


def test_when_an_editor_saved_it_is_not_when_it_was_taken():
    (exif := Image.Exif())[Base.DateTime] = "2021:03:04 05:06:07"
    assert read(exif).taken == SYDNEY.taken
    exif[Base.Software] = "GIMP"
    assert read(exif).taken is None
    exif[Base.Model] = "Phone"
    assert read(exif).taken is None
    exif[Base.Software] = "G960FXXU2BRJ3"
    assert read(exif).taken == SYDNEY.taken


def test_empty_seconds_of_a_place_are_none():
    exif = exif_for("2021:03:04 05:06:07", (1, 1))
    exif.get_ifd(IFD.GPSInfo)[GPS.GPSLatitude] = (48, 30, IFDRational(0, 0))
    assert read(exif).latitude == 48.5


@pytest.mark.parametrize(
    "change",
    [
        {GPS.GPSLatitude: (91, 0, 0)},
        {GPS.GPSLongitude: (IFDRational(0, 0), 0, 0)},
        {GPS.GPSLatitude: (0, 0, 0), GPS.GPSLongitude: (0, 0, 0)},
        {GPS.GPSStatus: "V"},
        {GPS.GPSLatitudeRef: ""},
    ],
)
def test_an_impossible_place_is_none_and_costs_nothing_else(change):
    exif = exif_for("2021:03:04 05:06:07", (1, 1))
    exif.get_ifd(IFD.GPSInfo).update(change)
    assert read(exif) == SYDNEY._replace(latitude=None, longitude=None)


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.dictionaries(st.integers(6, len(EXIF) - 1), st.integers(0, 255), max_size=6))
def test_damaged_exif_gives_only_possible_values(changes):
    damaged = bytes(changes.get(place, value) for place, value in enumerate(EXIF))
    capture = capture_of(lambda: exif_in(damaged))
    assert abs(capture.latitude or 0) <= 90
    assert 1826 <= (capture.taken or SYDNEY.taken).year < 2200
