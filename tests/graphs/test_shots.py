from itertools import pairwise

import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from graphs.footage import Tracks, joined, track_of
from graphs.shots import Glance, choose_views
from tests.videos import shots, view, wander

SAME = np.eye(2, 3, dtype=np.float32)


def times_of(frames):
    return [i / 8 for i in range(len(frames) + 1)]


def views(frames):
    return choose_views(list(map(Glance.of, frames)), times_of(frames))


def track(frames):
    return track_of([one.mean(axis=2, dtype=np.float32) for one in frames], times_of(frames))


def test_a_noisy_still_camera_is_one_view():
    noise = np.random.default_rng(0).normal(0, 4, (80, 240, 320, 1))
    assert len(views(list((view(1) + noise).clip(0, 255).astype(np.uint8)))) == 1


def test_every_cut_starts_a_view_however_brief_or_plain_the_shot():
    red, green = (np.full((240, 320, 3), colour, np.uint8) for colour in ((200, 0, 0), (0, 100, 0)))
    found = views(shots((1, 2), (2, 0.25), (3, 1), (red, 1), (green, 1), (1, 1)))
    assert [one.start for one in found] == [0, 16, 18, 26, 34, 42]


def test_a_small_thing_that_appears_starts_a_view():
    marked = view(1).copy()
    marked[20:60, 20:60] = view(2)[100:140, 100:140]
    assert [one.start for one in views(shots((1, 1), (marked, 1)))] == [0, 8]


def test_a_pan_has_more_views_as_it_goes():
    wall = np.hstack([view(seed) for seed in range(4)])
    assert 3 <= len(views([wall[:, x : x + 320] for x in range(0, 960, 12)])) <= 8


def test_no_blurred_or_faded_frame_is_chosen():
    fade = [(view(1) * share).astype(np.uint8) for share in np.linspace(0, 0.8, 6)]
    blurred = [cv2.blur(view(1), (15, 1))] * 3
    frames = [*fade, *shots((1, 1)), *blurred, *shots((1, 1)), *fade[::-1]]
    assert all(np.array_equal(frames[one.best], view(1)) for one in views(frames))


GLANCES = [Glance.of(view(seed)) for seed in range(3)]


@given(st.lists(st.sampled_from(range(3)), min_size=1, max_size=40))
def test_views_cover_every_glance_once_and_are_limited(seeds):
    found = choose_views([GLANCES[seed] for seed in seeds], times_of(seeds))
    assert (found[0].start, found[-1].stop) == (0, len(seeds))
    assert all(one.stop == other.start for one, other in pairwise(found))
    assert all(one.start <= one.best < one.stop for one in found)
    assert len(found) <= 20


def test_tracks_find_a_trimmed_stretch_and_not_another_take():
    whole = wander(1, 12)
    shared = Tracks(track(whole[24:72]), track(whole), SAME).shared_about((1, 2), (4, 5))
    assert (shared.ours, shared.theirs) == ((0, 6), (3, 9))
    assert Tracks(track(wander(2, 12)), track(whole), SAME).shared_about((1, 2), (4, 5)) is None


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(1, 5))))
def test_joined_spans_are_apart_and_cover_the_same(parts):
    spans = [(start, start + length) for start, length in parts]
    whole = joined(spans)
    assert all(one[1] < other[0] for one, other in pairwise(whole))
    assert {t for span in whole for t in range(*span)} == {t for one in spans for t in range(*one)}
