"""Searching with several examples, and with parts of files."""

import os
import shutil
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from retrieval import InputError, PictureError, match
from retrieval.parts import Part, part_of
from tests.tools import lines, names, panorama


def crop_of(demo, number):
    return Image.open(demo.scene(number)).crop((40, 40, 600, 440))


def test_each_hit_is_verified_and_boxed_by_the_example_that_it_matches(small, demo, cli):
    part = f"{demo.scene(4)}#box=40,100,340,420"
    hits = lines(cli("search", "--like", demo.scene(3), "--like", part, "--confident", "--json"))
    by_name = {os.path.basename(hit["path"]): hit for hit in hits}
    assert {name: hit["example"] for name, hit in by_name.items()} == {
        "3.jpg": str(demo.scene(3)),
        "4.jpg": part,
    }
    assert by_name["4.jpg"]["matches"][0]["box"] == pytest.approx([40, 100, 340, 420], abs=6)
    assert "like scene-04.jpg#box" in cli("search", demo.scene(3), "--like", part).stdout


def test_an_example_is_no_hit_and_may_be_a_hit_a_key_or_a_file_that_is_gone(small, folder, demo):
    small.add(crop_of(demo, 2), "key")
    small.add(crop_of(demo, 3), "other")
    first = small.search(demo.scene(0), 1)[0]
    (folder / "3.jpg").unlink()
    hits = small.search(like=[first, "key", folder / "3.jpg"])
    assert set(names(hits[:2])) == {"2.jpg", "other"}
    assert set(names(hits[2:])) == {"1.jpg", "4.jpg", "5.jpg"}


def test_an_unlike_sinks_its_views_and_leaves_the_rest_in_order(scenes, demo):
    first, *others = (hit.path for hit in scenes.search(demo.drawing("swan"), 5))
    view = Image.open(first).crop((20, 20, 620, 460))
    hits = scenes.search(demo.drawing("swan"), 60, unlike=view)
    assert [hit.path for hit in hits[:4]] == others
    assert (hits[-1].path, hits[-1].confident) == (first, False)


def test_an_unlike_does_not_lower_what_is_more_like_the_query(empty):
    for number, view in enumerate(views := panorama()):
        empty.add(view, str(number))
    for unlike in (views[3], [views[3], views[4]], [views[4], views[3]]):
        hits = empty.search(views[2], unlike=unlike, confident=True)
        assert {hit.path for hit in hits} == {"1", "2"}
    nearer = Image.fromarray(
        np.hstack([np.asarray(views[2])[:, 200:], np.asarray(views[4])[:, :200]])
    )
    assert "3" not in names(empty.search(views[2], unlike=nearer, confident=True))


def test_a_page_finds_the_other_pages_of_its_file(empty, demo, tmp_path):
    pages = [Image.open(demo.scene(0)), Image.open(demo.scene(1)), crop_of(demo, 1)]
    pages[0].save(book := tmp_path / "book.tif", save_all=True, append_images=pages[1:])
    empty.index(tmp_path)
    hits = empty.search(f"{book}#page=2&box=100,100,500,400")
    assert [(hit.page, hit.confident) for hit in hits] == [(3, True), (1, False)]
    assert [row["page"] for row in empty.related(f"{book}#page=3")] == [2]
    found = match(crop_of(demo, 1), f"{book}#page=2&box=0,0,620,460")
    assert (found.page, found.confident) == (2, True)
    assert found.matches[0].transform[0] == pytest.approx([1, 0, 40], abs=1.5)


def test_a_file_with_the_very_name_of_a_part_comes_first(small, demo, tmp_path):
    shutil.copy(demo.scene(0), tmp_path / "a.jpg")
    shutil.copy(demo.scene(1), odd := tmp_path / "a.jpg#page=1")
    assert names(small.search(odd, 1)) == ["1.jpg"]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"unlike": "a.jpg"}, "or --like"),
        ({"like": "a.jpg", "box": (0, 0, 9, 9)}, "PATH#box"),
        ({"like": "a.jpg#box=1,2,3"}, "four numbers"),
        ({"like": "a.jpg#page=0"}, "from 1"),
        ({"like": "a.jpg#page=1&size=2"}, "no part"),
        ({"like": ["a.jpg"] * 201}, "at most 200"),
        ({"like": "a.jpg", "method": "regions"}, "no further examples"),
        ({"like": "absent.jpg"}, "absent.jpg"),
    ],
)
def test_a_wrong_example_is_named(scenes, options, said):
    with pytest.raises((InputError, PictureError), match=said):
        scenes.search(**options)


sides = st.integers(0, 10**6).map(lambda value: value / 4)


@given(st.none() | st.tuples(*[sides] * 4), st.none() | st.integers(1, 10**6), st.text(min_size=1))
def test_a_parts_name_reads_back(box, page, name):
    part = Part(f"/absent/{name}.jpg", box, page)
    assert part_of(part.whole + part.suffix) == part


@given(st.text("#&=,.-1e boxpagen"))
def test_any_name_is_a_part_or_our_error(tail):
    with suppress(InputError):
        assert part_of(f"a#box={tail}").whole.startswith("a")
