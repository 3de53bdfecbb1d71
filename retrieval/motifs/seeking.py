"""Matching parts of one picture against the collection."""

from collections.abc import Iterator, Mapping, Set
from itertools import product
from typing import NamedTuple

import numpy as np

from graphs.arrays import Floats
from graphs.geometry import bounds, box_areas, box_under, intersection, inverse, is_apart
from graphs.matching.photo.extent import shared_extent, variety
from graphs.matching.photo.locating import locate
from graphs.matching.photo.match import match_photo
from graphs.matching.photo.query import PhotoQuery
from graphs.matching.photo.verification import verify
from graphs.matching.photo.views import redrawn
from retrieval.motifs.panes import Key, Pane, Panes

WINDOW, STARTS = 0.5, (0, 0.25, 0.5)  # shares of a pane's side: a window's, and where they start
NEIGHBOURS = 100  # of a window, by Hamming distance, which ASMK then scores
LEAST_LEAD, TRIED = 0.012, 10  # from which a neighbour is matched, and the most for a pane
SEED_SUPPORT, SEEDS = 5.0, 3  # from which a match is followed up, and the most for a pane
PART_NEIGHBOURS = 600  # of a part that is known to recur,
WHOLES_TRIED, TILES_TRIED = 50, 200  # ... and the best that are matched with it
SEED_ODDS, PART_ODDS = 3.0, 1.5  # of the first find of a part, and of the rest
LEAST_VARIETY, SMALL = 170, 0.025  # of a part up to this share of its picture: less lets in words
LEAST_FOUND = 0.2  # richness of a find
WHOLE = 0.6  # share of both pictures from which a part is no part
LEAST_SHOWN = 0.6  # share of a find that must be in its picture


class Found(NamedTuple):
    picture: int
    box: Floats  # in its working pixels
    share: float  # of it
    odds: float


class Seed(NamedTuple):
    """A match of a window, from which a part may grow."""

    support: float
    pane: Pane
    box: Floats  # about its matched nodes
    other: Pane
    transform: Floats


def first_finds(
    panes: Panes, picture: int, scenes: Mapping[int, int]
) -> list[tuple[Floats, Found]]:
    """The boxes that a picture shares with others, each with one of those.

    `scenes` has one number for all the pictures that are copies or views of one scene.
    """
    parts: list[tuple[Floats, Found]] = []
    seeds = (seed for pane in panes.of(picture) for seed in _seeds(panes, pane, scenes))
    for seed in sorted(seeds, key=lambda seed: -seed.support):
        is_new = all(is_apart(seed.pane.in_picture(seed.box), box) for box, _ in parts)
        if is_new and (part := _grown(seed)):
            parts.append(part)
    return parts


def further_finds(panes: Panes, picture: int, box: Floats, known: Set[int]) -> list[Found]:
    """The pictures, besides the `known`, that have this part.

    A plain part finds none, or a chain of ever plainer finds would run through all the text.
    """
    if not (ours := panes.of(picture)) or not (finest := ours[-1]).plate:
        return []
    if _richness(finest, box := box_under(box, inverse(finest.outward))) < 1:
        return []
    part, found, skipped = redrawn(finest.plate.within(box)), dict[int, Found](), {picture, *known}
    likes = panes.likes([part], panes.everything, PART_NEIGHBOURS, lambda one: one not in skipped)
    tiles = [like.pane for like in likes if like.pane.is_tile][:TILES_TRIED]
    wholes = [like.pane for like in likes if not like.pane.is_tile][:WHOLES_TRIED]
    for key in (*tiles, *wholes):
        other = None if panes.owner(key) in found else panes.pane(key)
        if other and (find := _found(part, other)):
            found[find.picture] = find
    return list(found.values())


def _seeds(panes: Panes, pane: Pane, scenes: Mapping[int, int]) -> Iterator[Seed]:
    """The best matches of its windows."""

    def is_elsewhere(other: int) -> bool:
        return scenes.get(other, other) != scenes.get(pane.picture, pane.picture)

    shares = np.array([(x, y, x + WINDOW, y + WINDOW) for x, y in product(STARTS, STARTS)])
    boxes = (shares * (2 * pane.graph.size)).astype(np.float32)
    windows = list(filter(None, map(pane.part, (pane.graph.frame, *boxes))))
    tried: dict[Key, PhotoQuery] = {}
    for like in panes.likes(windows, panes.pool(pane.picture), NEIGHBOURS, is_elsewhere):
        if len(tried) < TRIED and like.lead >= LEAST_LEAD:
            tried.setdefault(like.pane, like.part)
    matches = [
        (match_photo(window, window.sides[0], other.graph), window, other)
        for key, window in tried.items()
        if (other := panes.pane(key))
    ]
    for match, window, other in sorted(matches, key=lambda row: -row[0].support)[:SEEDS]:
        if match.support >= SEED_SUPPORT and (find := locate(window, other.graph, match)):
            yield Seed(match.support, pane, bounds(find.pairs[:, 0]), other, find.transform)


def _grown(seed: Seed) -> tuple[Floats, Found] | None:
    pane, other = seed.pane, seed.other
    if not (pane.plate and other.plate):
        return None
    box = shared_extent(pane.plate, other.plate, seed.transform, seed.box)
    if box is None or _richness(pane, box) < 1 or not (part := pane.part(box)):
        return None
    find = _found(part, other)
    if not find or find.odds < SEED_ODDS or min(pane.share(box), find.share) > WHOLE:
        return None
    return pane.in_picture(box), find


def _found(part: PhotoQuery, pane: Pane) -> Found | None:
    """The part in the pane, if it passes the test of every match."""
    verdict = verify(part, part.sides, pane.graph, lambda: pane.plate)
    if verdict.odds < PART_ODDS or not (find := verdict.find()) or not pane.plate:
        return None
    box = intersection(find.box, pane.plate.frame)
    if box_areas(box) < LEAST_SHOWN * box_areas(find.box) or _richness(pane, box) < LEAST_FOUND:
        return None
    return Found(pane.picture, pane.in_picture(box), pane.share(box), verdict.odds)


def _richness(pane: Pane, box: Floats) -> float:
    """From 1 up a part may be a motif: the smaller it is, the more varied it must be."""
    large = max(pane.share(box) / SMALL, 1)
    return variety(pane.plate.within(box)) * large / LEAST_VARIETY if pane.plate else 0
