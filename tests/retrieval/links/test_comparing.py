import os
import random
import shutil

import pytest

from benchmarks import made
from tests.tools import clutter, lines


@pytest.fixture
def sides(tmp_path):
    for folder in (folders := [tmp_path.resolve() / name for name in ("card", "archive")]):
        folder.mkdir()
    return folders


def pairs(rows):
    return [(os.path.basename(row["a"]), os.path.basename(row["b"]), row["kind"]) for row in rows]


def test_leaks_are_paired_across_the_folders_and_not_within_them(sides, cli):
    (a, b), changes = sides, ("Cropped", "Grey", "Mirrored", "Stretched")
    for seed, change in enumerate(changes):
        clutter(seed).save(b / f"{seed}.jpg")
        made.EDITS[change](clutter(seed), random.Random(0)).save(a / f"{change}.jpg")
    for number in range(12):  # they would fill each other's nearest
        made.EDITS["Grey"](clutter(8), None).save(a / f"burst{number}.jpg", comment=str(number))
    clutter(8).save(b / "8.jpg")
    clutter(9).save(a / "new.jpg")
    found = pairs(lines(cli("compare", a, b, "--json")))
    assert found[:4] == [
        (f"{change}.jpg", f"{seed}.jpg", "edit") for seed, change in enumerate(changes)
    ]
    assert [pair[1:] for pair in found[4:]] == [("8.jpg", "edit")] * 12
    assert len(lines(cli("compare", b, a, "--json"))) == 16
    assert cli("compare", a, b, "--kind", "duplicate", "--paths").stdout == ""


def test_missing_is_what_would_be_lost_with_the_first_folder(sides, empty):
    a, b = sides
    for seed, name in enumerate(["same", "smaller", "larger", "edited", "new", "linked"]):
        clutter(seed).reduce(2 if name == "smaller" else 1).save(a / f"{name}.jpg", quality=90)
    shutil.copy(a / "same.jpg", b / "renamed.jpg")
    clutter(1).save(b / "1.jpg", quality=90)
    clutter(2).reduce(2).save(b / "2.jpg", quality=90)
    made.NEAR_MISSES["Changed detail"](clutter(3), random.Random(1)).save(b / "3.jpg", quality=90)
    (b / "link.jpg").symlink_to(a / "linked.jpg")
    for path, content in {
        a / "kept.mp4": b"one",
        b / "x.mp4": b"one",
        a / "lost.mp4": b"two",
    }.items():
        path.write_bytes(content)
    reasons = {
        os.path.basename(row["path"]): row["reason"] for row in empty.compare(a, b, missing=True)
    }
    assert reasons == {
        "edited.jpg": "only an edit",
        "larger.jpg": "only a poorer copy",
        "linked.jpg": "no copy",
        "lost.mp4": "not read, and no file has its bytes",
        "new.jpg": "no copy",
    }
    assert pairs(empty.compare(a, b, kind="duplicate")) == [
        ("larger.jpg", "2.jpg", "duplicate"),
        ("linked.jpg", "link.jpg", "duplicate"),
        ("same.jpg", "renamed.jpg", "duplicate"),
        ("smaller.jpg", "1.jpg", "duplicate"),
    ]


def test_a_folder_inside_the_other_is_compared_with_the_rest_of_it(sides, empty, cli):
    (inner := sides[0] / "import").mkdir()
    clutter(0).save(inner / "only.jpg")
    for folder in (inner, sides[0]):
        clutter(1).save(folder / "both.jpg")
    assert [row["path"] for row in empty.compare(inner, sides[0], missing=True)] == [
        str(inner / "only.jpg")
    ]
    assert len(empty.compare(sides[0], inner)) == 1
    assert len(empty.compare(inner, sides[1], missing=True)) == 2
    assert [cli("compare", inner, other).returncode for other in (inner, inner / "no")] == [2, 2]


def test_a_book_with_one_smaller_page_is_a_poorer_copy(sides, empty):
    for folder, second in zip(sides, (clutter(1), clutter(1).reduce(2)), strict=True):
        clutter(0).save(folder / "book.tif", save_all=True, append_images=[second])
    assert [row["reason"] for row in empty.compare(*sides, missing=True)] == ["only a poorer copy"]


def test_groups_agree_with_an_earlier_compare_and_an_emptied_folder_has_no_pairs(sides, empty):
    clutter(0).save(sides[0] / "a.png")
    clutter(0).save(sides[1] / "a.jpg", quality=85)
    assert (
        [row["kind"] for row in empty.compare(*sides)]
        == [group.kind for group in empty.groups()]
        == ["duplicate"]
    )
    (sides[1] / "a.jpg").unlink()
    assert (empty.compare(*sides), empty.compare(*sides[::-1], missing=True)) == ([], [])
    assert [row["reason"] for row in empty.compare(*sides, missing=True)] == ["no copy"]
