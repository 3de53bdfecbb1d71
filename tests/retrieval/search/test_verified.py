"""That `confident` is true, and that a wrong guess about a query costs nothing."""

import random

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from benchmarks import made
from retrieval import Strokes, match
from tests.tools import clutter, encoded, names


@pytest.mark.parametrize("overlay", made.OVERLAYS)
def test_a_shared_overlay_neither_verifies_nor_outranks(empty, overlay):
    def marked(seed):
        return made.OVERLAYS[overlay](clutter(seed).resize((1024, 768)), random.Random(seed))

    for seed in range(1, 5):
        empty.add(marked(seed), f"unrelated {seed}")
    empty.add(clutter(0).rotate(25).crop((110, 80, 400, 300)), "view")
    assert [hit.path for hit in empty.search(marked(0), confident=True)] == ["view"]
    assert empty.search(marked(0))[0].path == "view"
    assert not match(marked(0), marked(1)).confident
    assert match(marked(0), marked(0).reduce(2)).confident


def test_a_box_about_an_overlay_still_finds_it(empty):
    dim = (clutter(seed).resize((1024, 768)).point(lambda level: level // 3) for seed in (0, 1))
    one, other = (made.credit_bar(picture, None) for picture in dim)
    empty.add(other, "marked")
    assert names(empty.search(one, box=(0, 620, 700, 768), confident=True)) == ["marked"]
    assert empty.search(one, confident=True) == []


def test_a_page_of_text_verifies_its_own_copies_alone(empty):
    pages = [made.text_page(random.Random(seed)) for seed in range(4)]
    for number, page in enumerate(pages):
        empty.add(page, f"page {number}")
    scan = pages[2].rotate(1, Image.Resampling.BICUBIC, fillcolor="white").reduce(2)
    assert names(empty.search(scan, confident=True)) == ["page 2"]


def test_a_match_says_how_much_of_the_query_it_covers():
    whole, half = (
        match(clutter(0), clutter(0).crop((0, 0, right, 384))).matches[0] for right in (512, 256)
    )
    assert (whole.coverage, half.coverage) == pytest.approx((1, 0.45), abs=0.12)


def icon(body):
    style = 'fill="none" stroke="#000" stroke-width="7"'
    return f'<svg viewBox="0 0 100 100"><g {style}>{body}</g></svg>'.encode()


HEART = '<path d="M50 90L14 52C-6 22 30 0 50 28C70 0 106 22 86 52Z"/>'
FACE = '<circle cx="50" cy="50" r="44"/>' + "".join(
    f'<circle cx="{x}" cy="40" r="10"/>' for x in (34, 66)
)


def test_a_heart_verifies_a_heart_and_no_face():
    assert [match(icon(HEART), icon(body)).confident for body in (HEART, FACE)] == [True, False]


@pytest.mark.parametrize(
    "line",
    [[(10, 10), (11, 10)], [(0, 50), (100, 46), (200, 53), (300, 49)]],
    ids=["slip", "horizon"],
)
def test_a_plain_line_verifies_nothing_and_says_why(scenes, line):
    hits = scenes.search(Strokes([line]), 60)
    assert (any(hit.confident for hit in hits), "So plain" in hits.notes[0]) == (False, True)


@pytest.mark.parametrize("level", [3, 180, 255], ids=["night", "wall", "white"])
def test_a_photo_with_nothing_to_match_gives_no_hits_and_a_note(scenes, level):
    frame = np.random.default_rng(0).normal(level, 0.6, (480, 640, 3)).clip(0, 255).astype(np.uint8)
    hits = scenes.search(frame)
    assert (hits, "no contours" in hits.notes[0]) == ([], True)


def test_a_photo_that_is_taken_for_a_drawing_finds_its_copy(small):
    moon = Image.new("RGB", (900, 600), (4, 6, 14))
    ImageDraw.Draw(moon).chord((500, 150, 640, 290), 40, 260, (240, 240, 220))
    small.add(encoded(moon.reduce(2), "JPEG"), "copy")
    hits = small.search(encoded(moon, "JPEG"))
    assert (hits.mode, hits[0].path) == ("shape", "copy")


@pytest.mark.parametrize("share", [0.15, 0.5])
def test_a_truncated_jpeg_finds_the_whole_one(small, share):
    small.add(whole := encoded(clutter(0), "JPEG"), "whole")
    hits = small.search(whole[: int(share * len(whole))])
    assert (hits.mode, hits[0].path, hits[0].confident) == ("scene", "whole", True)


def test_an_icon_verifies_its_copy_and_no_other_of_its_set(empty):
    icons = {letter: made.icon(random.Random(letter), letter) for letter in "KRGB"}
    for letter, picture in icons.items():
        empty.add(picture.reduce(2), letter)
    assert names(empty.search(icons["R"], confident=True)) == ["R"]


def seal(seed):
    """Every one has the same rings, and a device of its own."""
    draw = ImageDraw.Draw(image := Image.new("RGB", (400, 400), "white"))
    image.paste(clutter(seed).crop((150, 100, 330, 280)).convert("L"), (110, 110))
    for inset, width in ((8, 10), (30, 4), (66, 6)):
        draw.ellipse((inset, inset, 400 - inset, 400 - inset), outline="black", width=width)
    return image


def framed(seed):
    """Every one has the same moulding."""
    image = clutter(seed).resize((300, 220))
    for width, colour in ((22, "#eed"), (6, "#321"), (16, "#b83"), (8, "#531"), (40, "#ccc")):
        image = ImageOps.expand(image, width, colour)
    return image


@pytest.mark.parametrize("make", [seal, framed])
def test_a_like_surround_verifies_nothing_without_like_contents(make):
    def seen(seed):
        return make(seed).rotate(4, Image.Resampling.BICUBIC, fillcolor="white")

    verified = [match(make(0), seen(seed), mode="scene").confident for seed in range(4)]
    assert verified == [True, False, False, False]
