import json
import os
import struct
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from PIL.ExifTags import Base

from index.capture import NO_CAPTURE, Phrases
from index.decoding.pixels import read_header
from index.decoding.written import written_in
from index.sidecars import of_name, of_takeout, sidecars_of
from retrieval import InputError
from retrieval.display.terminal import as_csv
from tests.tools import clutter, encoded, exif_for, lines, names

WHEN = datetime(2021, 6, 5, 14, 30)
TAKEOUT = {
    "title": "a.jpg",
    "description": "From Google",
    "photoTakenTime": {"timestamp": "1622903400"},
    "geoData": {"latitude": 48.858, "longitude": 2.294},
}


def xmp(attributes="", body=""):
    spaces = {"xmp": "xap/1.0", "exif": "exif/1.0", "photoshop": "photoshop/1.0"}
    named = " ".join(f'xmlns:{one}="http://ns.adobe.com/{spaces[one]}/"' for one in spaces)
    return (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        f'<rdf:Description rdf:about="" xmlns:dc="http://purl.org/dc/elements/1.1/" {named} '
        f"{attributes}>{body}</rdf:Description></rdf:RDF></x:xmpmeta>"
    ).encode()


WRITTEN = xmp(
    'xmp:Rating="4" photoshop:DateCreated="1923-05" exif:GPSLatitude="48,51.48S" '
    'exif:GPSLongitude="2,17,38.4E"',
    '<dc:title><rdf:Alt><rdf:li xml:lang="de">Titel</rdf:li>'
    '<rdf:li xml:lang="x-default">=1+1 &lt;b&gt;</rdf:li></rdf:Alt></dc:title>'
    '<dc:description><rdf:Alt><rdf:li xml:lang="x-default">Die Straße</rdf:li></rdf:Alt>'
    "</dc:description><dc:subject><rdf:Bag><rdf:li>Paris, France</rdf:li><rdf:li>Café</rdf:li>"
    "</rdf:Bag></dc:subject>",
)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("JPEG", {"xmp": WRITTEN}),
        ("WEBP", {"xmp": WRITTEN}),
        ("AVIF", {"xmp": WRITTEN}),
        ("TIFF", {"tiffinfo": {700: WRITTEN}}),
        ("TIFF", {"tiffinfo": {700: WRITTEN}, "big_tiff": True}),
    ],
)
def test_xmp_inside_a_file_is_read(kind, options):
    capture, _ = read_header(encoded(clutter(0).reduce(8), kind, **options))
    assert capture == NO_CAPTURE._replace(
        taken=datetime(1923, 5, 1), taken_from="xmp", latitude=-48.858, longitude=2.294, rating=4,
        title="=1+1 <b>", caption="Die Straße", keywords='["Paris, France", "Café"]',
    )  # fmt: skip


@pytest.mark.parametrize("coding", ["utf-8", "cp1252"])
def test_iptc_is_read_in_either_coding(coding):
    entries = (5, "Café"), (25, "a"), (25, "b"), (55, "20210605"), (60, "143000+0000")
    coded = [(tag, text.encode(coding)) for tag, text in entries]
    iptc = b"".join(struct.pack(">BBBH", 28, 2, tag, len(text)) + text for tag, text in coded)
    block = (
        b"Photoshop 3.0\08BIM\4\4\0\0" + struct.pack(">I", len(iptc)) + iptc + bytes(len(iptc) % 2)
    )
    segment = b"\xff\xed" + struct.pack(">H", len(block) + 2) + block
    capture, _ = read_header(encoded(clutter(0).reduce(8), "JPEG", extra=segment))
    assert (capture.title, capture.keywords) == ("Café", '["a", "b"]')
    assert (capture.taken, capture.taken_from) == (WHEN, "iptc")


@pytest.mark.parametrize("typed", [2, 129])
def test_a_camera_s_name_is_utf_8_in_either_type(typed):
    (exif := Image.Exif())[Base.Model] = "小米 Ü".encode()
    block = exif.tobytes().replace(b"\1\x10\0\2", bytes([1, 16, 0, typed]))
    assert read_header(encoded(clutter(0).reduce(8), "JPEG", exif=block))[0].camera == "小米 Ü"


def test_a_place_may_have_its_sides_apart():
    place = 'exif:GPSLatitude="48.5" exif:GPSLatitudeRef="S" exif:GPSLongitude="2,15E"'
    assert written_in(xmp(place)).capture[1:3] == (-48.5, 2.25)


def test_a_keyword_is_no_formula():
    assert as_csv([{"a": Phrases(["=1+1", "b"])}], ["a"], header=False) == b'"\'=1+1, b"\n'


def test_xmp_opens_no_other_file(tmp_path):
    (secret := tmp_path / "secret").write_text("hidden")
    entity = f'<!DOCTYPE x [<!ENTITY e SYSTEM "{secret.as_uri()}">]>'.encode()
    body = xmp(body="<photoshop:Headline>&e;</photoshop:Headline>")
    assert written_in(b'<?xml version="1.0"?>' + entity + body).capture.title is None


@pytest.mark.parametrize(
    ("name", "time"),
    [
        ("IMG-20210605-WA0007.jpg", WHEN.replace(hour=0, minute=0)),
        ("WhatsApp Image 2021-06-05 at 14.30.00 (2).jpeg", WHEN),
        ("Screenshot 2021-06-05 at 2.30.00\u202fPM.png", WHEN),
        ("Screenshot_2021-06-05-14-30-00-123_com.app.png", WHEN),
        ("PXL_20210605_143000123.jpg", WHEN),
        ("20210605143000.jpg", WHEN),
        ("20210605_999999.jpg", WHEN.replace(hour=0, minute=0)),
        ("120210605.jpg", None),
        ("2021060512.jpg", None),
        ("9e20210605f3.jpg", None),
        ("2021-13-05.jpg", None),
        ("05-06-2021.jpg", None),
    ],
)
def test_a_plain_date_in_a_name(name, time):
    assert of_name(name).taken == time


@given(
    st.text("0129-_. atPM", max_size=30),
    st.recursive(st.none() | st.floats() | st.text(), st.lists),
)
def test_any_name_or_json_gives_only_possible_values(name, value):
    assert 1900 <= (of_name(f"20{name}").taken or WHEN).year < 2100
    for key in TAKEOUT:
        capture = of_takeout(json.dumps(TAKEOUT | {key: value}).encode())
        assert capture.latitude in (None, 48.858)
        assert b"\0" not in (capture.caption or "").encode()


LONG = "a" * 40


@pytest.mark.parametrize(
    ("name", "sidecar"),
    [
        ("IMG.JPG", "img.jpg.supplemental-metadata.json"),
        (f"{LONG}.jpg", f"{LONG}.jpg.s.json"),
        (f"{LONG}bcdefgh.jpg", f"{LONG}bcdefg.json"),
        (f"{LONG}bcdefgh(1).jpg", f"{LONG}bcdefg(1).json"),
        ("img(1).jpg", "img.jpg(1).json"),
        ("img(2).jpg", "img.jpg.supplemental-metadata(2).json"),
        ("img-edited.jpg", "img.jpg.supplemental-metadata.json"),
    ],
)
def test_takeout_s_names(name, sidecar):
    others = {"img.jpg(3).json", "img_2.jpg.json", "img.png.json", "img labels.json"}
    others |= {f"{LONG}bcdefg.json"} if "(" in name else set()
    assert sidecars_of(name.encode(), {sidecar, *others}) == [sidecar]


def test_sources_are_in_order_and_a_change_needs_no_analysis(empty, tmp_path):
    (folder := tmp_path.resolve() / "dated").mkdir()
    clutter(0).save(path := folder / "IMG-20190102-WA1.jpg")

    def after(change):
        change()
        assert empty.index(folder).added == 0
        (row,) = empty.list(name="IMG-*")
        return row["taken"][:10], row["taken_from"], row["latitude"], row["caption"]

    empty.index(folder)
    takeout, sidecar = folder / f"{path.name}.json", path.with_suffix(".XMP")
    from_google = "2021-06-05", "takeout", 48.858, "From Google"
    assert after(lambda: takeout.write_text(json.dumps(TAKEOUT))) == from_google
    assert after(lambda: sidecar.write_bytes(WRITTEN)) == (
        "1923-05-01",
        "sidecar",
        -48.858,
        "Die Straße",
    )
    assert after(lambda: sidecar.write_bytes(b"<x:xmpmeta")) == from_google
    assert after(takeout.unlink) == ("2019-01-02", "name", None, None)


def test_a_sidecar_corrects_only_its_own_file_and_moves_with_it(empty, tmp_path):
    (folder := tmp_path.resolve() / "dated").mkdir()
    for name in ("a.jpg", "b 2019-01-01.jpg"):
        clutter(0).save(folder / name, exif=exif_for("2000:01:01 00:00:09"))
    (folder / "a.jpg.xmp").write_bytes(xmp('exif:DateTimeOriginal="2021-06-05T14:30:00"'))
    empty.index(folder)
    empty.relocate(folder, folder.rename(tmp_path / "moved"))
    assert [row["taken"][:4] for row in empty.list()] == ["2021", "2000"]
    assert names(empty.search(clutter(0), after="2021")) == ["a.jpg"]
    os.remove(tmp_path / "moved/a.jpg")
    empty.index()
    empty.remove(tmp_path / "moved")
    assert empty.sql("SELECT * FROM captures") == []


def test_text_and_rating_filter_and_stay_text(small, folder, cli, tmp_path):
    (folder / "2.xmp").write_bytes(WRITTEN)
    small.index()
    for text in ("STRASSE", "cafe\u0301", "paris, f", "1+1"):
        assert [row["keywords"] for row in small.list(text=text)] == [["Paris, France", "Café"]]
    assert [len(small.list(text=text)) for text in ('"', "%", "FranceCaf")] == [0, 0, 0]
    assert [len(small.list(rating=stars)) for stars in (0, 4, 5)] == [6, 1, 0]
    with pytest.raises(InputError, match="from 0 to 5"):
        small.list(rating=6)
    asked = "search", folder / "0.jpg", "--rating", 3, "--text", "café"
    (hit,) = lines(cli(*asked, "--json", "--report", tmp_path / "a.html"))
    assert (hit["title"], hit["rating"]) == ("=1+1 <b>", 4)
    assert "=1+1 &lt;b&gt;" in (tmp_path / "a.html").read_text()
    assert '"\'=1+1 <b>"' in cli("list", "--csv").stdout
    assert small.sql("SELECT caption FROM pictures WHERE rating = 4") == [{"caption": "Die Straße"}]
    assert cli("network", "--out", tmp_path / "a.graphml").returncode == 0
