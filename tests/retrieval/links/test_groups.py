import csv
import io
import os
import random
import shutil

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from benchmarks import made
from index.decoding import originals
from retrieval.demo import render, scene
from tests.files import profile
from tests.tools import clutter, encoded, lines


@pytest.fixture
def room(tmp_path):
    (folder := tmp_path.resolve() / "room").mkdir()
    return folder


@pytest.fixture
def grouped(empty, room):
    """Saves pictures by name, and gives each group as its kind and its files' names."""

    def run(pictures=(), **options):
        for name, picture in dict(pictures).items():
            picture.save(room / name, quality=90)
        empty.index(room)
        return named(empty.groups(**options))

    return run


def named(groups):
    return [(group.kind, [os.path.basename(path) for path in group.paths]) for group in groups]


def view(picture):
    """From another angle, which no flat map of the picture gives."""
    corners = np.float32([(0, 0), (512, 0), (512, 384), (0, 384)])
    matrix = cv2.getPerspectiveTransform(
        corners, corners + np.float32([(-90, -70), (30, 10), (20, -10), (-80, 90)])
    )
    return Image.fromarray(cv2.warpPerspective(np.asarray(picture), matrix, (512, 384)))


def test_each_kind_is_told_apart_and_only_new_pictures_are_matched(grouped, empty, room):
    pictures = {
        "0.jpg": clutter(0),
        "0-small.jpg": clutter(0).reduce(2),
        "1.jpg": clutter(1),
        "2.jpg": clutter(2),
    }
    copies = ("duplicate", ["0.jpg", "0-small.jpg"])
    assert grouped(pictures) == [copies]
    reports = []
    more = {"1-mirror.jpg": ImageOps.mirror(clutter(1)), "2-view.jpg": view(clutter(2))}
    assert grouped(more, progress=lambda *report: reports.append(report)) == [
        copies,
        ("edit", ["1-mirror.jpg", "1.jpg"]),
        ("scene", ["2-view.jpg", "2.jpg"]),
    ]
    assert {total for *_, total in reports} == {2}
    assert named(empty.groups(kind="edit")) == [("edit", ["1-mirror.jpg", "1.jpg"])]
    assert [row["kind"] for row in empty.sql("SELECT kind FROM links ORDER BY 1")] == [
        "duplicate",
        "edit",
        "scene",
    ]


@pytest.mark.parametrize("change", made.EDITS | made.NEAR_MISSES)
def test_a_changed_picture_is_an_edit_and_no_duplicate(grouped, change):
    changed = (made.EDITS | made.NEAR_MISSES)[change](clutter(0), random.Random(1))
    assert grouped({"a.jpg": clutter(0), "b.jpg": changed, "c.jpg": clutter(1)}) == [
        ("edit", ["a.jpg", "b.jpg"])
    ]


@pytest.mark.parametrize("change", made.COPIES)
def test_a_copy_is_a_duplicate(grouped, room, change):
    (room / "b").write_bytes(made.COPIES[change](clutter(0), random.Random(1)))
    assert grouped({"a.png": clutter(0)})[0][0] == "duplicate"


def test_a_mirrored_crop_is_an_edit(grouped):
    part = ImageOps.mirror(clutter(0)).crop((30, 20, 400, 330))
    assert grouped({"a.jpg": clutter(0), "b.jpg": part}) == [("edit", ["a.jpg", "b.jpg"])]


def test_forms_that_differ_in_one_figure_keep_their_own_copies(grouped):
    one, other = (made.form(0, [1234, 5678, last]) for last in (9016, 9018))
    found = grouped({"a.png": one, "b.png": other, "b-half.jpg": other.reduce(2)})
    assert found == [
        ("duplicate", ["b.png", "b-half.jpg"]),
        ("edit", ["a.png", "b-half.jpg", "b.png"]),
    ]


def test_pages_and_icons_group_with_their_own_copies_alone(grouped):
    dice, pictures = random.Random(0), {}
    for name in "KRS":
        page, icon = made.text_page(dice), made.icon(dice, name)
        pictures |= {f"{name}-page.png": page, f"{name}-page.jpg": page.reduce(2)}
        pictures |= {f"{name}-icon.png": icon, f"{name}-icon.bmp": icon.resize((48, 48))}
    assert grouped(pictures) == [
        ("duplicate", [f"{name}-{kind}.png", f"{name}-{kind}.{small}"])
        for name in "KRS"
        for kind, small in (("icon", "bmp"), ("page", "jpg"))
    ]


def test_pictures_with_no_contours_are_duplicates_only_of_their_copies(grouped):
    sky = Image.linear_gradient("L").resize((400, 300)).point(lambda level: 120 + level // 8)
    other = sky.point(lambda level: level + 6)
    assert grouped({"a.png": sky, "a.jpg": sky, "b.png": other}) == [
        ("duplicate", ["a.png", "a.jpg"])
    ]


def test_a_colour_profile_is_applied(grouped, room):
    red, green, blue = clutter(0).split()
    swapped = Image.merge("RGB", (green, red, blue))
    swapped.save(room / "swapped.png", icc_profile=profile(swapped=True))
    assert grouped({"plain.png": clutter(0)}) == [("duplicate", ["swapped.png", "plain.png"])]


@pytest.mark.parametrize("suffix", ["gif", "tif", "webp"])
def test_every_frame_and_page_must_agree(grouped, room, suffix):
    for name, (seed, extra) in {"a": (1, b""), "b": (2, b""), "c": (1, b"\0\0")}.items():
        first, second = clutter(0).quantize(), clutter(seed).quantize()
        first.save(
            path := room / f"{name}.{suffix}", save_all=True, append_images=[second], lossless=True
        )
        path.write_bytes(path.read_bytes() + extra)
    found = grouped({"still.png": clutter(0).quantize()}, kind="duplicate")
    assert [sorted(files) for _, files in found] == [[f"a.{suffix}", f"c.{suffix}"]]


def test_a_file_is_no_duplicate_of_itself(grouped, room):
    clutter(0).save(room / "book.tif", save_all=True, append_images=[clutter(0)])
    clutter(1).save(room / "a.jpg")
    os.link(room / "a.jpg", room / "hard.jpg")
    assert grouped(kind="duplicate") == []


def test_what_is_transparent_or_a_vector_is_not_replaced_by_flat_pixels(grouped, room):
    cut_out = clutter(0).convert("RGBA")
    cut_out.paste((255, 255, 255, 0), (0, 0, 200, 200))
    (room / "logo.svg").write_text(svg := scene(1)[0])
    pictures = {"cut-out.png": cut_out, "flat.png": cut_out.convert("RGB"), "logo.png": render(svg)}
    assert [kind for kind, _ in grouped(pictures)] == ["edit", "edit"]


def test_a_fade_is_not_chained_into_duplicates(grouped):
    steps = {
        f"{step:02}.png": Image.blend(clutter(0), clutter(1), step / 200) for step in range(30)
    }
    for _, files in grouped(steps, kind="duplicate"):
        assert max(int(name[:2]) for name in files) - min(int(name[:2]) for name in files) <= 6


@pytest.mark.parametrize(
    "harm", [os.remove, lambda path: clutter(1).save(path)], ids=["gone", "overwritten"]
)
def test_a_file_that_is_not_as_it_was_indexed_is_nobodys_duplicate(grouped, empty, room, harm):
    assert len(grouped({"a.jpg": clutter(0), "b.jpg": clutter(0).reduce(2)})) == 1
    harm(room / "a.jpg")
    assert (empty.groups(), empty.groups().unreachable) == ([], 1)


def test_the_only_copy_of_a_moved_picture_is_no_duplicate(small, folder, demo):
    folder.rename(moved := folder.with_name("renamed"))
    small.index(moved)
    assert small.groups(kind="duplicate") == []
    assert [hit.offline for hit in small.search(demo.scene(0), 2)] == [False, True]


def test_a_verdict_is_remembered_by_content(grouped, room, monkeypatch):
    grouped({"a.jpg": clutter(0), "b.jpg": clutter(0).reduce(2)})
    monkeypatch.setattr(originals, "picture_gaps", None)
    (room / "b.jpg").rename(room / "moved.jpg")
    assert grouped() == [("duplicate", ["a.jpg", "moved.jpg"])]


def test_the_first_contains_the_rest(grouped, room):
    (exif := Image.Exif())[0x010F] = "Camera maker"
    clutter(0).reduce(2).save(room / "0-small.png")
    clutter(0).save(room / "1-rough.jpg", quality=60, exif=exif)
    clutter(0).save(room / "2-bare.jpg", quality=95)
    clutter(0).save(room / "3-tagged.jpg", quality=95, exif=exif)
    ((kind, (first, *rest)),) = grouped()
    assert (kind, first, len(rest)) == ("duplicate", "3-tagged.jpg", 3)


def test_many_copies_hide_no_other_link(grouped, room):
    for name, picture in {
        "big": clutter(0),
        "small": clutter(0).reduce(2),
        "view": view(clutter(0)),
    }.items():
        for number in range(8):
            (room / f"{name}{number}.jpg").write_bytes(encoded(picture, "JPEG") + bytes(number))
    assert [(kind, len(files)) for kind, files in grouped()] == [
        ("duplicate", 16),
        ("duplicate", 8),
        ("scene", 24),
    ]


def test_a_collage_joins_no_groups_but_an_original_keeps_its_crops(grouped):
    collage = Image.fromarray(np.hstack([clutter(0), clutter(1)]))
    halves = {
        "2-left.jpg": clutter(2).crop((0, 0, 250, 384)),
        "2-right.jpg": clutter(2).crop((262, 0, 512, 384)),
    }
    pictures = (
        {f"{seed}.jpg": clutter(seed) for seed in range(3)} | halves | {"collage.jpg": collage}
    )
    found = grouped(pictures | {f"{seed}-view.jpg": view(clutter(seed)) for seed in range(2)})
    assert ("edit", ["2-left.jpg", "2-right.jpg", "2.jpg"]) in found
    assert all(len({name[0] for name in files} - {"c"}) == 1 for _, files in found)
    assert any("collage.jpg" in files for _, files in found)


def test_a_shared_overlay_makes_no_group(grouped):
    assert grouped({f"{seed}.jpg": made.credit_bar(clutter(seed), None) for seed in range(4)}) == []


def test_the_command_lists_what_can_go_and_deletes_nothing(grouped, empty, room, cli, tmp_path):
    (room / "sub").mkdir()
    grouped(
        {
            "a.jpg": clutter(0),
            "sub/<b>.jpg": clutter(0).reduce(2),
            "grey.jpg": clutter(0).convert("L"),
        }
    )
    shutil.copy(room / "a.jpg", room / "sub/copy.jpg")
    empty.index()
    spare = [room / "sub/copy.jpg", room / "sub/<b>.jpg"]
    assert cli("groups", "--spare", "--null").stdout == "".join(f"{path}\0" for path in spare)
    run = cli("groups", "--json", "--report", tmp_path / "groups.html")
    assert lines(run)[0]["spare_bytes"] == sum(path.stat().st_size for path in spare)
    assert "2 spare files" in run.stderr
    rows = list(csv.DictReader(io.StringIO(cli("groups", "--kind", "duplicate", "--csv").stdout)))
    assert [(row["spare"], row["identical"], row["width"]) for row in rows] == [
        ("false", "true", "512"),
        ("true", "true", "512"),
        ("true", "false", "256"),
    ]
    assert cli("groups", "--under", room / "sub", "--spare", "--paths").stdout == f"{spare[1]}\n"
    report = (tmp_path / "groups.html").read_text()
    assert (report.count("data:image/jpeg"), "&lt;b&gt;.jpg" in report) == (7, True)
    assert (
        cli("groups", "--spare", "--kind", "edit").returncode,
        len(list(room.rglob("*.jpg"))),
    ) == (2, 4)
