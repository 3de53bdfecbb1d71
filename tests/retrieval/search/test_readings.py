"""How the evidence of several readings is combined."""

from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from index.parallel import Inline
from retrieval.collection import searcher_of
from retrieval.options import Options
from retrieval.query import prepare
from retrieval.search.context import Context
from retrieval.search.evidence import best_of, score_of
from retrieval.search.pipeline import search


def ranked(scenes, *readings):
    paths = {row["id"]: row["path"] for row in scenes.list()}
    ranking, _ = search(list(readings), Context(searcher_of([scenes]), Inline(), Options(60)))
    return {paths[entry.picture]: entry for entry in best_of(ranking, 60)}


def test_a_picture_may_show_any_example_and_a_photo_match_comes_first(scenes, demo):
    swan, photo = (prepare(one, Options()).example for one in (demo.drawing("swan"), demo.scene(3)))
    found = ranked(scenes, swan, photo)
    first = next(iter(found))
    assert (first, found[first].reading) == (str(demo.scene(3)), photo)
    rest = [
        path for path, entry in found.items() if not (entry.reading is photo and entry.verified)
    ]
    assert set(rest[:5]) <= demo.showing("swan")
    assert list(found)[-len(rest) :] == rest


def test_a_counterexample_lowers_only_what_is_more_like_it(scenes, demo):
    swan = prepare(demo.drawing("swan"), Options()).example
    alone = ranked(scenes, swan)
    first, *others = list(alone)[:5]
    found = ranked(scenes, swan, replace(prepare(first, Options()).example, against=True))
    assert list(found)[:4] == others
    assert [found[path].total for path in others] == [alone[path].total for path in others]
    assert (alone[first].verified, found[first].verified) == (True, False)


@given(st.lists(st.floats(-1e4, 1e4), min_size=2))
def test_scores_keep_the_order_of_the_evidence_between_0_and_1(totals):
    scores = np.array(list(map(score_of, sorted(totals))))
    assert (np.diff(scores) >= -1e-12).all()
    assert 0 < scores[0] <= scores[-1] < 1
