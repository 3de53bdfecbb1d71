import io
import os
import shutil
import subprocess
from contextlib import suppress
from itertools import count

import imagecodecs
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image, ImageFilter, ImageOps
from PIL.ExifTags import Base

from index import surroundings
from index.decoding.originals import read_facts
from index.errors import PictureError
from index.surroundings import Companions, FileSet
from tests import files
from tests.files import opened, photo
from tests.tools import clutter, encoded, exif_for

PHOTO = photo()
WHEN, WHERE = "2020:01:02 03:04:05", (48.5, 2.25)


def jpeg(image=PHOTO, quality=90, **options):
    return encoded(image, "JPEG", quality=quality, **options)


def deep(seed):
    noise = np.random.default_rng(seed).integers(0, 100, (288, 384), np.uint16)
    return files.tiff(np.asarray(PHOTO.convert("L"), np.uint16) * 256 + noise)


def mask(label):
    labels = np.zeros((300, 400), np.uint8)
    labels[50:200, 80:300], labels[220:280, 20:90] = 200, label
    return encoded(Image.fromarray(labels), "PNG")


def animation(duration):
    frames = [clutter(0).quantize(), clutter(1).quantize()]
    return encoded(frames[0], "GIF", save_all=True, append_images=frames[1:], duration=duration)


def turned(image):
    (exif := Image.Exif())[Base.Orientation] = 6
    return jpeg(image.transpose(Image.Transpose.ROTATE_90), exif=exif)


CAMERA, HEIC = jpeg(), files.heic(PHOTO, quality=60)
# Each is a file, and one that it contains and that does not contain it.
CONTAINED = {
    "a PNG of a JPEG": lambda: (CAMERA, encoded(opened(CAMERA), "PNG")),
    "a resave at a higher quality": lambda: (CAMERA, jpeg(opened(CAMERA), 100)),
    "a resave at a slightly higher quality": lambda: (CAMERA, jpeg(opened(CAMERA), 93)),
    "a resave at a lower quality": lambda: (CAMERA, jpeg(opened(CAMERA), 70)),
    "a lossy JPEG XL": lambda: (CAMERA, files.jxl(opened(CAMERA), distance=2)),
    "a JPEG of a HEIC": lambda: (
        HEIC,
        jpeg(files.pillow_heif.open_heif(io.BytesIO(HEIC)).to_pillow()),
    ),
    "a JPEG of a JPEG 2000 master": lambda: (encoded(PHOTO, "JPEG2000"), jpeg(quality=65)),
    "a JPEG of 16 bits": lambda: (deep(0), jpeg(PHOTO.convert("L"))),
    "a small copy of a turned file": lambda: (turned(PHOTO), jpeg(PHOTO.reduce(2))),
    "a turned JPEG of a master": lambda: (
        encoded(PHOTO.crop((0, 0, 379, 283)), "PNG"),
        turned(PHOTO.crop((0, 0, 379, 283))),
    ),
    "no preview of the uncropped frame": lambda: (
        jpeg(PHOTO.crop((48, 0, 336, 288)), exif=files.exif_with_preview(jpeg(PHOTO.reduce(3)))),
        jpeg(PHOTO.crop((48, 0, 336, 288))),
    ),
    "no place": lambda: (jpeg(exif=exif_for(WHEN, WHERE)), jpeg(exif=exif_for(WHEN))),
    "no caption": lambda: (jpeg(xmp=files.xmp(description="Jo")), CAMERA),
    "no gain map": lambda: (
        encoded(PHOTO, "MPO", quality=90, save_all=True, append_images=[PHOTO.reduce(4)]),
        CAMERA,
    ),
    "no sound": lambda: (CAMERA + b"RIFF sound", CAMERA),
    "no georeferencing": lambda: (
        files.tiff(PHOTO, extratags=[(33550, "d", 3, (1, 1, 0))]),
        encoded(PHOTO, "PNG"),
    ),
    "no indices": lambda: (
        encoded(PHOTO.quantize(), "PNG"),
        encoded(PHOTO.quantize().convert("RGB"), "PNG"),
    ),
}
# ... and two of which neither contains the other.
APART = {
    "another profile on the same values": lambda: (
        jpeg(icc_profile=files.profile()),
        jpeg(icc_profile=files.profile(swapped=True)),
    ),
    "an enlargement": lambda: (CAMERA, jpeg(opened(CAMERA).resize((576, 432)))),
    "a lossless enlargement": lambda: (CAMERA, encoded(opened(CAMERA).resize((768, 576)), "PNG")),
    "a rough copy, resaved": lambda: (CAMERA, jpeg(opened(jpeg(opened(CAMERA), 70)), 95)),
    "a sharpened copy": lambda: (
        CAMERA,
        jpeg(opened(CAMERA).filter(ImageFilter.UnsharpMask(2, 60, 0))),
    ),
    "a softened copy": lambda: (CAMERA, jpeg(opened(CAMERA).filter(ImageFilter.GaussianBlur(0.6)))),
    "other low bits": lambda: (deep(0), deep(1)),
    "another label": lambda: (mask(1), mask(2)),
    "another time": lambda: (jpeg(exif=exif_for(WHEN)), jpeg(exif=exif_for("1998:01:01 10:00:00"))),
    "another timing": lambda: (animation(100), animation(500)),
    "a cut file": lambda: (jpeg(progressive=True), jpeg(progressive=True)[:-3000]),
}


@pytest.fixture
def sides(tmp_path):
    for folder in (folders := [tmp_path.resolve() / name for name in "ab"]):
        folder.mkdir()
    return folders


@pytest.fixture
def spare(empty, sides):
    """Writes files, each older than the next, and gives the spare ones."""

    def run(contents=()):
        for age, (name, content) in enumerate(dict(contents).items()):
            (path := sides[0].parent / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
            os.utime(path, (age, age))
        empty.index(*sides)
        found = (row["path"] for group in empty.groups() for row in group.spare)
        return sorted(os.path.relpath(path, sides[0].parent) for path in found)

    return run


def missing(collection, a, b):
    return {os.path.relpath(row["path"], a): row for row in collection.compare(a, b, missing=True)}


@pytest.mark.parametrize("case", CONTAINED)
def test_the_copy_is_spare_though_it_is_the_older(spare, empty, sides, case):
    source, copy = CONTAINED[case]()
    assert spare({"b/copy": copy, "a/source": source}) == ["b/copy"]
    assert missing(empty, *sides)["source"]["reason"] == "only a poorer copy"
    assert missing(empty, *sides[::-1]) == {}


@pytest.mark.parametrize("case", APART)
def test_where_each_holds_something_neither_is_spare(spare, empty, sides, case):
    one, other = APART[case]()
    assert spare({"a/one": one, "b/other": other}) == []
    assert (list(missing(empty, *sides)), list(missing(empty, *sides[::-1]))) == (
        ["one"],
        ["other"],
    )


def test_a_preview_with_bars_carries_nothing(spare):
    barred = files.exif_with_preview(jpeg(ImageOps.pad(PHOTO, (160, 160))))
    assert len(spare({"a/1.jpg": CAMERA, "b/1.jpg": jpeg(PHOTO.reduce(2), exif=barred)})) == 1


def test_a_jpeg_that_was_packed_as_jpeg_xl_is_spare(spare):
    assert spare({"b/a.jxl": imagecodecs.jpegxl_encode_jpeg(CAMERA), "a/a.jpg": CAMERA}) == [
        "b/a.jxl"
    ]


BARE = files.in_each_format(PHOTO.reduce(3))
words = st.text("abcdefghijklmnopqrstuvwxyz", min_size=4, max_size=4).map(str.encode)
payloads = st.binary(min_size=1, max_size=40).map(b"x".__add__)


@st.composite
def with_an_extra_part(draw):
    name, word, body = draw(st.sampled_from(sorted(BARE))), b"q" + draw(words)[1:], draw(payloads)
    bare, small = BARE[name], PHOTO.reduce(3)
    (exif := Image.Exif())[tag := draw(st.integers(0xC800, 0xCCFF))] = body
    ways = {
        "JPEG": [
            lambda: files.with_segment(
                bare, draw(st.sampled_from([*range(0xE0, 0xF0), 0xFE])), body
            ),
            lambda: encoded(small, name, exif=exif),
            lambda: encoded(small, name, exif=Image.Exif().tobytes() + body),
            lambda: encoded(small, name, xmp=files.xmp(**{word.decode(): body.hex()})),
        ],
        "PNG": [
            lambda: files.with_chunk(bare, word[:2] + word[2:3].upper() + word[3:], body),
            lambda: files.with_chunk(bare, b"tEXt", word + b"\0" + body),
        ],
        "WEBP": [
            lambda: files.with_riff_chunk(bare, word, body),
            lambda: encoded(small, name, exif=exif),
        ],
        "GIF": [lambda: encoded(small, name, comment=body)],
        "TIFF": [lambda: files.tiff(small, extratags=[(tag, 7, len(body), body)])],
        "JPEG2000": [lambda: encoded(small, name, comment=body.hex())],
        "AVIF": [lambda: encoded(small, name, speed=10, exif=exif)],
        "PPM": [lambda: bare[:3] + b"#" + word + b"\n" + bare[3:]],
    }.get(name, [])
    if name in ("HEIF", "AVIF", "JPEG2000", "JPEGXL"):
        ways.append(lambda: files.with_box(bare, word, body))
    return bare, draw(st.sampled_from([*ways, lambda: bare + body]))()


@settings(max_examples=150)
@given(with_an_extra_part())
def test_any_extra_part_is_one_that_the_bare_file_lacks(tmp_path_factory, pair):
    def parts(content):
        (path := tmp_path_factory.mktemp("parts") / "file").write_bytes(content)
        return read_facts(str(path), 1).parts

    with suppress(PictureError):  # a decoder may refuse what it does not know
        assert parts(pair[1]) > parts(pair[0])


def test_a_file_with_any_extra_part_is_never_spare(empty, tmp_path):
    rounds = count()

    @settings(max_examples=10, suppress_health_check=list(HealthCheck))
    @given(with_an_extra_part())
    def check(pair):
        (folder := tmp_path.resolve() / str(next(rounds))).mkdir()
        for name, content in zip(("bare", "more"), pair, strict=True):
            (folder / name).write_bytes(content)
        if not empty.index(folder).failed:
            (group,) = empty.groups(under=folder)
            assert (group.paths[0], len(group.spare)) == (str(folder / "more"), 1)
        empty.remove(folder)

    check()


def test_an_edit_group_says_what_each_has(spare, empty, cli, tmp_path):
    captioned = jpeg(PHOTO.reduce(2), xmp=files.xmp(description="<i>Jo</i>"))
    assert spare({"a/1": jpeg(exif=exif_for(WHEN)), "b/2": captioned, "b/2.<b>": b"5"}) == []
    (group,) = empty.groups()
    assert (group.kind, [row["unique"] for row in group.pictures]) == (
        "edit",
        [
            ["the source picture", "a capture time", "camera details"],
            ["a caption", "2.<b> beside it"],
        ],
    )
    assert "a caption, 2.<b> beside it" in cli("groups", "--report", tmp_path / "r.html").stdout
    assert "Only it has a caption, 2.&lt;b&gt; beside it." in (tmp_path / "r.html").read_text()


def test_a_companion_must_stand_beside_the_other_too(spare, empty, sides):
    contents = {"b/IMG.JPG": CAMERA, "a/IMG.JPG": CAMERA, "a/IMG.mov": b"video"}
    assert (spare(contents), list(missing(empty, *sides))) == (["b/IMG.JPG"], ["IMG.mov"])
    assert spare({"b/IMG.JPG.xmp": b"five stars"}) == []
    assert [group.kind for group in empty.groups()] == ["edit"]
    assert spare({"b/IMG.MOV": b"video"}) == ["a/IMG.JPG"]
    (sides[1] / "IMG.MOV").write_bytes(b"other")
    assert empty.groups(kind="duplicate", update=False) == []


def test_companions_are_known_by_their_names(tmp_path):
    long = "x" * 50
    theirs = {
        "IMG.jpg": ["IMG.xmp", "img.jpg.json", "IMG.jpg.supplemental-metadata.json"],
        "IMG.cr3": ["IMG.xmp", "IMG.cr3.dop"],
        "IMG(1).jpg": ["IMG.jpg(1).json"],
        "IMG2.jpg": [],
        "2019.06.01 P1.jpg": ["2019.06.01 P1_01.jpg.xmp"],
        "2019.06.01 P1_02.jpg": ["2019.06.01 P1_02.jpg.xmp"],
        f"{long}.jpg": [f"{long[:46]}.json"],
    }
    for name in (*theirs, *(name for some in theirs.values() for name in some)):
        (tmp_path / name).touch()
    for name, wanted in theirs.items():
        found = Companions().of(bytes(tmp_path / name))
        assert sorted(found) == sorted(bytes(tmp_path / one) for one in wanted)


def test_nothing_in_another_programs_library_is_spare(spare):
    library = "b/Photos Library.photoslibrary"
    contents = {"a/IMG.jpg": CAMERA, f"{library}/originals/1.jpg": CAMERA}
    contents |= {f"{library}/2.jpg": CAMERA, f"{library}/small.jpg": jpeg(PHOTO.reduce(2))}
    assert spare(contents) == ["a/IMG.jpg"]


def test_one_file_on_two_devices_is_one_file_unless_both_are_cards(tmp_path, monkeypatch):
    (path := tmp_path / "a").touch()
    status = os.stat(path)

    class Elsewhere:
        st_dev = status.st_dev + 1

        def __getattr__(self, name):
            return getattr(status, name)

    (seen := FileSet()).add(bytes(path))
    with monkeypatch.context() as patch:
        patch.setattr(os, "stat", lambda _: Elsewhere())
        patch.setattr(surroundings, "is_card", lambda _: False)
        on_disks = b"/merged/a" in seen
        patch.setattr(surroundings, "is_card", lambda _: True)
        assert (on_disks, b"/card/a" in seen) == (True, False)


def test_a_bind_mount_is_no_backup_and_a_hard_link_is(spare, empty, sides):
    spare({"a/1.jpg": CAMERA, "a/notes.txt": b"notes"})
    for name in ("1.jpg", "notes.txt"):
        os.link(sides[0] / name, sides[1] / name)
    assert (spare(), missing(empty, *sides)) == ([], {})
    if (
        not shutil.which("mount")
        or subprocess.run(["mount", "--bind", *sides], capture_output=True).returncode
    ):
        pytest.skip("mounting needs privileges")
    try:
        assert (spare(), list(missing(empty, *sides))) == ([], ["1.jpg", "notes.txt"])
    finally:
        subprocess.run(["umount", sides[1]], check=True)


def test_missing_lists_files_of_any_kind_but_litter(spare, empty, sides):
    lost = [".hidden/1.jpg", ".notes", "binned.txt", "set.zip"]
    contents = {f"a/{name}": name.encode() for name in (*lost, ".DS_Store", "._x", "kept.txt")}
    spare(contents | {"b/.elsewhere": b"kept.txt", "b/.Trash-1000/1": b"binned.txt"})
    (sides[0] / "broken").symlink_to("nowhere")
    rows = missing(empty, *sides)
    assert rows.pop("broken")["reason"] == "cannot be read: it is a broken link"
    assert list(rows) == lost


def test_missing_lists_another_collection(spare, empty, sides):
    spare({"a/other/contourdb.sqlite": b"rows", "a/other/thumbnails/1": b"small", "b/1": b""})
    assert list(missing(empty, *sides)) == ["other/contourdb.sqlite", "other/thumbnails/1"]


def test_two_cut_files_that_had_one_name_do_not_contain_each_other(spare, sides):
    short, long = (CAMERA[: len(CAMERA) * share // 100] for share in (95, 98))
    spare({"a/part.jpg": short, "b/whole.jpg": CAMERA})
    (sides[1] / "whole.jpg").unlink()
    assert spare({"a/part.jpg": long, "b/first.jpg": short}) == []


def test_a_cut_file_is_searched_and_named_wherever_it_is_moved(spare, empty, sides):
    spare({"a/cut.jpg": CAMERA[: len(CAMERA) * 3 // 4].ljust(len(CAMERA), b"\0"), "a/stays": b""})
    (sides[0] / "cut.jpg").rename(moved := sides[1] / "moved.jpg")
    assert empty.index().partial == [str(moved)]
    assert [row["path"] for row in empty.list(failed=True)] == [str(moved)]
    assert [hit.path for hit in empty.search(PHOTO, confident=True)] == [str(moved)]


def test_two_copies_of_a_book_are_one_group(spare, empty):
    pages = [clutter(seed) for seed in range(3)]
    options = {"save_all": True, "append_images": pages[1:]}
    spare({f"a/{title}.pdf": encoded(pages[0], "PDF", title=title, **options) for title in "xy"})
    (group,) = empty.groups()
    assert [(row["page"], row["unique"]) for row in group.pictures] == [
        (None, ["its own PDF data"])
    ] * 2


def test_archives_are_counted_and_named(spare, empty, sides):
    (sides[0] / "leaks.zip").write_bytes(b"PK\3\4")
    (sides[1] / "set.tar.gz").write_bytes(b"\x1f\x8b")
    assert (empty.index(*sides).archives, empty.info()["archives"]) == (2, 2)
    assert [row["reason"] for row in empty.list(failed=True)] == ["archives are not opened"] * 2
    assert f"2 files: {sides[0] / 'leaks.zip'}, " in empty.compare(*sides).notes[-1]
