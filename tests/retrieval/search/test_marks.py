import numpy as np
import pytest
from PIL import ImageOps

from index.parallel import Inline
from retrieval import match
from retrieval.collection import searcher_of
from retrieval.options import Options
from retrieval.query import prepare
from retrieval.search.context import Context
from retrieval.search.photo.marks import as_mark
from retrieval.search.photo.matcher import PhotoMatcher
from retrieval.search.photo.screening import screened
from retrieval.search.pipeline import search
from tests.files import photo
from tests.tools import badge, clutter, names, overlap


def ground(seed):
    return clutter(seed).point(lambda level: 90 + level // 4)


@pytest.fixture
def marked(empty):
    """The boxes of the mark in each picture."""
    forms = {
        "plain": (badge(), [(40, 60)], 150),
        "negative": (ImageOps.invert(badge()), [(300, 150)], 130),
        "recoloured": (ImageOps.colorize(badge().convert("L"), "#805", "#fe6"), [(200, 30)], 170),
        "twice": (badge(), [(20, 20), (330, 210)], 140),
    }
    boxes = {}
    for seed, (key, (mark, corners, side)) in enumerate(forms.items()):
        picture = ground(seed)
        for corner in corners:
            picture.paste(mark.resize((side, side)), corner)
        empty.add(picture, key)
        boxes[key] = [(x, y, x + side, y + side) for x, y in corners]
    for seed in range(5, 10):
        empty.add(ground(seed), f"other {seed}")
    return boxes


def test_a_mark_is_boxed_in_any_colours_and_each_time(empty, marked):
    hits = empty.search(badge(), confident=True, mode="scene")
    assert set(names(hits)) == set(marked)
    for hit in hits:
        found = sorted(one.box for one in hit.matches if one.confident)
        assert all(overlap(*pair) > 0.7 for pair in zip(found, marked[hit.path], strict=True))


def test_a_marks_transform_and_points_are_in_the_querys_own_pixels(empty, marked):
    hit = next(hit for hit in empty.search(badge(), mode="scene") if hit.path == "negative")
    transform, points = np.array(hit.matches[0].transform), np.array(hit.matches[0].points)
    assert transform @ (200, 200, 1) == pytest.approx((365, 215), abs=5)
    assert np.median(np.abs(points[:, :2] * 130 / 400 + (300, 150) - points[:, 2:])) < 5


def test_a_mark_that_shares_its_letters_with_another_is_not_taken_for_an_overlay(empty, marked):
    other = clutter(20).resize((400, 400))
    other.paste(badge().crop((60, 220, 340, 360)), (60, 220))
    empty.add(other, "same letters")
    assert set(names(empty.search(badge(), confident=True, mode="scene"))) >= set(marked)


def test_screening_keeps_the_pictures_that_show_the_mark(empty, marked):
    context = Context(searcher_of([empty]), Inline(), Options())
    matcher = PhotoMatcher(prepare(badge(), Options(mode="scene")).example, context)
    (batch,) = as_mark(matcher)
    sure, more = (screened(matcher, batch.candidates, count).values() for count in (0, 3))
    ids = {row["id"] for row in empty.list() if row["path"] in marked}
    assert set() < set().union(*sure) <= ids <= set().union(*more)
    assert sum(map(len, more)) == sum(map(len, sure)) + 3


def test_match_finds_a_marks_negative():
    (picture := ground(0)).paste(ImageOps.invert(badge()).resize((130, 130)), (300, 150))
    assert match(badge(), picture, mode="scene").confident
    assert not match(badge(), ground(0), mode="scene").confident


def test_only_a_photo_with_no_good_match_is_zoomed(scenes, demo):
    def terms(query):
        context = Context(searcher_of([scenes]), Inline(), Options())
        ranking, _ = search(prepare(query, Options(mode="scene")).readings, context)
        return {name for entry in ranking.values() for name in entry.terms}

    soft = photo(3).resize((512, 384)).point(lambda level: 90 + level // 3)
    assert "zooms" in terms(soft)
    assert "zooms" not in terms(demo.scene(0))
