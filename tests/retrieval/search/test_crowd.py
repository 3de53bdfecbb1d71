"""The steps of a search by drawing that need a hundred pictures or more."""

import cv2
import numpy as np
import pytest
from PIL import Image

from index.parallel import threads
from retrieval import Collection, Strokes
from retrieval.collection import searcher_of
from retrieval.demo import render, scene
from retrieval.options import Options
from retrieval.query import prepare
from retrieval.search.context import Context, Settings
from retrieval.search.drawing import DRAWING, lookalikes
from retrieval.search.drawing.matcher import DrawingMatcher
from retrieval.search.evidence import best_of
from retrieval.search.pipeline import explore
from tests.tools import thing_svg

PICTURES = 200


@pytest.fixture(scope="module")
def crowd(tmp_path_factory):
    """A searcher, and by picture the things that it shows and its file."""
    folder, things = tmp_path_factory.mktemp("crowd").resolve(), {}
    for number in range(PICTURES):
        svg, things[str(path := folder / f"{number}.jpg")] = scene(number)
        render(svg).save(path)
    with Collection(tmp_path_factory.mktemp("collection")) as collection:
        collection.index(folder)
        rows = {row["id"]: (things[row["path"]], row["path"]) for row in collection.list()}
        yield searcher_of([collection]), rows


@pytest.fixture
def run(crowd):
    def explored(drawing, top=10, thorough=False, **settings):
        options = Options(top, mode="shape", thorough=thorough)
        with threads() as pool:
            context = Context(crowd[0], pool, options, Settings(searched_whole=10, **settings))
            matcher = DrawingMatcher(prepare(drawing, options).example, context)
            return matcher, explore(DRAWING, matcher)

    return explored


def showing(crowd, thing):
    return {picture for picture, (things, _) in crowd[1].items() if thing in things}


@pytest.mark.parametrize("screened_from", [0, PICTURES], ids=["screened", "not screened"])
def test_a_search_ends_once_its_hits_are_verified(crowd, run, demo, screened_from):
    _, ranking = run(demo.drawing("swan"), screened_from=screened_from)
    best = best_of(ranking, 10)
    assert len(ranking) < 0.7 * PICTURES
    assert [one.verified and one.picture in showing(crowd, "swan") for one in best] == [True] * 10
    assert all("structures" in one.sources for one in best)


def test_it_goes_on_to_lookalikes_where_more_are_wanted(crowd, run, demo):
    wanted = showing(crowd, "cat")
    _, ranking = run(demo.drawing("cat"), len(wanted) + 5)
    assert any("appearance" in one.sources for one in ranking.values())
    assert len({one.picture for one in best_of(ranking, len(wanted))} & wanted) > 0.9 * len(wanted)


@pytest.mark.parametrize("is_proved", [True, False])
def test_only_a_drawing_with_verified_finds_goes_deeper(run, demo, monkeypatch, is_proved):
    for name, value in {"DEEP_SIZES": (1, 2), "MOST_BATCHES": 1, "BATCH": 10}.items():
        monkeypatch.setattr(lookalikes, name, value)
    drawing = demo.drawing("swan") if is_proved else Strokes([[(0, 0), (90, 9), (9, 50), (99, 70)]])
    shallow, deep = (len(run(drawing, 60, without=off)[1]) for off in ({"deeper"}, set()))
    assert shallow < PICTURES
    assert deep == (PICTURES if is_proved else shallow)


def test_a_thorough_search_tries_every_picture(run, demo):
    assert len(run(demo.drawing("swan"), thorough=True)[1]) == PICTURES


def test_a_squat_drawing_takes_its_finds_proportions_and_they_support_each_other(crowd, run):
    def swan(wide, high):
        pose = f"translate(320 240) scale({wide} {high})"
        return render(thing_svg("swan", 'fill="none" stroke="#000"', pose))

    matcher, ranking = run(swan(3, 2.2))
    drawn, adapted = matcher.view.query.outline, matcher.view.adapted.query.outline
    true = prepare(swan(3, 3), Options()).example.outline
    assert np.abs(adapted.extent - true.extent).max() < np.abs(drawn.extent - true.extent).max() / 2
    support = {True: [], False: []}
    for picture, entry in ranking.items():
        support[picture in showing(crowd, "swan")].append(entry.terms["neighbours"])
    assert np.mean(support[True]) > np.mean(support[False]) + 2


@pytest.mark.parametrize("picture", [4, 150])
def test_a_drawing_of_a_whole_scene_finds_it_with_no_votes(crowd, run, picture):
    soft = cv2.GaussianBlur(np.array(Image.open(crowd[1][picture][1])), (0, 0), 3)
    lines = 255 - cv2.dilate(cv2.Canny(soft, 15, 40), np.ones((2, 2)))
    (best,) = best_of(run(lines, without={"structures", "lookalikes"})[1], 1)
    assert (best.picture, best.sources) == (picture, {"layout"})
