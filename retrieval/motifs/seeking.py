"""Matching parts of one picture against the collection."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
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
from graphs.matching.photo.views import cut_out, redrawn
from graphs.plate import Plate
from graphs.scene import SceneGraph
from graphs.working import to_original
from index.parallel import Inline
from index.vectors.searcher import Searcher
from retrieval.search.sources import ByAppearance

WINDOW, WINDOWS_ACROSS = 0.5, 3  # the share of each side that a window shows, and their number
NEIGHBOURS = 100  # by Hamming distance, which ASMK then scores
USUAL = 30  # the place of the neighbour whose likeness is taken for chance
TRIED = 10  # pairs of a window and a neighbour that are matched, for each pane
LEAST_LEAD = 0.012  # over that, from which a neighbour is matched
SEED_SUPPORT, SEEDS = 5.0, 3  # from which a match is followed up, and the most for a pane
LEAST_VARIETY, SMALL = 170, 0.025  # of a part up to this share of its picture: less lets in words
LEAST_FOUND = 0.2  # richness of a find
PART_NEIGHBOURS = 600  # likewise for a part that is known to recur,
WHOLES_TRIED, TILES_TRIED = 50, 200  # ... and the best that are matched with it
SEED_ODDS, PART_ODDS = 3.0, 1.5  # of the first find of a part, and of the rest
WHOLE = 0.6  # share of both pictures from which a part is no part
LEAST_SHOWN = 0.6  # share of a find that must be in its picture
PANES_KEPT = 256
VIEW_WEIGHTS = np.array([0.7, 1], np.float32)


class Sighting(NamedTuple):
    """One thing in two pictures. Boxes are in each one's working pixels."""

    picture: int
    box: Floats
    other: int
    other_box: Floats
    odds: float


@dataclass(frozen=True, eq=False)
class Pane:
    """A picture, or one of its tiles."""

    searcher: Searcher
    id: int
    picture: int
    graph: SceneGraph
    outward: Floats  # (3, 3): from its working pixels to its picture's

    @cached_property
    def plate(self) -> Plate | None:
        return self.searcher.plate(self.id, self.graph.size)

    def part(self, box: Floats) -> PhotoQuery | None:
        return cut_out(self.graph, self.plate, box) if self.plate else None

    def in_picture(self, box: Floats) -> Floats:
        return box_under(box, self.outward)

    def share(self, box: Floats) -> float:
        """Of its whole picture."""
        return float(box_areas(box) / box_areas(self.plate.frame)) if self.plate else 0

    def richness(self, box: Floats) -> float:
        """From 1 up a part may be a motif: the smaller it is, the more varied it must be."""
        large = max(self.share(box) / SMALL, 1)
        return variety(self.plate.within(box)) * large / LEAST_VARIETY if self.plate else 0


def _found(part: PhotoQuery, pane: Pane) -> tuple[Floats, float] | None:
    """The part's box in the pane, and the odds, if it passes the test of every match."""
    verdict = verify(part, part.sides, pane.graph, lambda: pane.plate)
    if verdict.odds < PART_ODDS or not (find := verdict.find()) or not pane.plate:
        return None
    shown = intersection(find.box, pane.plate.frame)
    is_whole = box_areas(shown) >= LEAST_SHOWN * box_areas(find.box)
    return (shown, verdict.odds) if is_whole and pane.richness(shown) >= LEAST_FOUND else None


class Seed(NamedTuple):
    """A match of a window, from which a part may grow."""

    support: float
    pane: Pane
    box: Floats  # about its matched nodes
    other: Pane
    transform: Floats


class Seeker:
    """`scenes` has one number for all the pictures that are copies or views of one scene."""

    def __init__(self, searcher: Searcher, scenes: Mapping[int, int]) -> None:
        self._wholes, self._tiles, self._scenes = searcher, searcher.tiles(), scenes
        self._places = self._tiles.places(self._tiles.pictures())
        self._tiles_of = defaultdict(list)
        for tile, (picture, _) in self._places.items():
            self._tiles_of[picture].append(tile)
        self._pane = lru_cache(PANES_KEPT)(self._read)

    def is_tiled(self, picture: int) -> bool:
        return picture in self._tiles_of

    def first_sightings(self, picture: int) -> list[Sighting]:
        """What this picture shares with others, from the windows that are unusually like one."""
        found: list[Sighting] = []
        seeds = (seed for pane in self._panes(picture) for seed in self._seeds(pane))
        for _, pane, box, other, transform in sorted(seeds, key=lambda seed: -seed.support):
            is_new = all(is_apart(pane.in_picture(box), one.box) for one in found)
            if is_new and pane.plate and other.plate:
                extent = shared_extent(pane.plate, other.plate, transform, box)
                if extent is None or pane.richness(extent) < 1:
                    continue
                seen = (part := pane.part(extent)) and _found(part, other)
                if (
                    seen
                    and seen[1] >= SEED_ODDS
                    and min(pane.share(extent), other.share(seen[0])) <= WHOLE
                ):
                    boxes = pane.in_picture(extent), other.in_picture(seen[0])
                    found.append(Sighting(picture, boxes[0], other.picture, boxes[1], seen[1]))
        return found

    def further_sightings(self, picture: int, box: Floats, known: set[int]) -> list[Sighting]:
        """The pictures, besides the `known`, that have this part."""
        pane = next(
            reversed(self._panes(picture)), None
        )  # any tile has the plate of all its picture
        if (
            not (pane and pane.plate)
            or pane.richness(inward := box_under(box, inverse(pane.outward))) < 1
        ):
            return []  # or a chain of ever plainer finds would run through all the text there is
        part, found = redrawn(pane.plate.within(inward)), dict[int, Sighting]()
        likes = self._likes(
            [part], PART_NEIGHBOURS, lambda one: one != picture and one not in known
        )
        wholes, tiles = (
            [one for *_, one in likes if one[0] is of] for of in (self._wholes, self._tiles)
        )
        for searcher, like in (*tiles[:TILES_TRIED], *wholes[:WHOLES_TRIED]):
            if self._owner(searcher, like) in found or not (other := self._pane(searcher, like)):
                continue
            if seen := _found(part, other):
                found[other.picture] = Sighting(
                    picture, box, other.picture, other.in_picture(seen[0]), seen[1]
                )
        return list(found.values())

    def _seeds(self, pane: Pane) -> Iterator[Seed]:
        """The best matches of its windows."""
        size = np.array(pane.graph.size, np.float32)
        starts = np.linspace(0, 1 - WINDOW, WINDOWS_ACROSS, dtype=np.float32)
        boxes = (
            np.concatenate([size * at, size * at + size * WINDOW]) for at in product(starts, starts)
        )
        windows = list(filter(None, map(pane.part, (pane.graph.frame, *boxes))))
        tried: dict[tuple[Searcher, int], PhotoQuery] = {}
        scene = self._scenes.get(pane.picture, pane.picture)
        for lead, window, like in self._likes(
            windows, NEIGHBOURS, lambda one: self._scenes.get(one, one) != scene
        ):
            if len(tried) < TRIED and lead >= LEAST_LEAD:
                tried.setdefault(like, window)
        matches = [
            (match_photo(window, window.sides[0], other.graph), window, other)
            for like, window in tried.items()
            if (other := self._pane(*like))
        ]
        matches.sort(key=lambda row: -row[0].support)
        for match, window, other in matches[:SEEDS]:
            if match.support >= SEED_SUPPORT and (find := locate(window, other.graph, match)):
                yield Seed(match.support, pane, bounds(find.pairs[:, 0]), other, find.transform)

    def _likes(
        self, parts: list[PhotoQuery], neighbours: int, is_wanted: Callable[[int], bool]
    ) -> list[tuple[float, PhotoQuery, tuple[Searcher, int]]]:
        """Each part with panes of wanted pictures, by how far their likeness is past the usual."""
        if not parts:
            return []
        residuals = np.array([part.sides[0].residuals[0] for part in parts])
        leads = []
        for searcher in (one for one in (self._wholes, self._tiles) if one.count):
            rankings = ByAppearance(residuals, VIEW_WEIGHTS, neighbours).rankings(
                searcher, Inline()
            )
            for part, ranking in zip(parts, rankings, strict=True):
                others = [
                    (like, score)
                    for like, score in zip(
                        ranking.pictures.tolist(), ranking.scores.tolist(), strict=True
                    )
                    if is_wanted(self._owner(searcher, like))
                ]
                usual = others[min(USUAL, len(others) - 1)][1] if others else 0
                leads += [(score - usual, part, (searcher, like)) for like, score in others]
        leads.sort(key=lambda row: -row[0])
        return leads

    def _owner(self, searcher: Searcher, pane: int) -> int:
        return self._places[pane][0] if searcher is self._tiles else pane

    def _panes(self, picture: int) -> list[Pane]:
        tiles = (self._pane(self._tiles, tile) for tile in self._tiles_of.get(picture, ()))
        return list(filter(None, [self._pane(self._wholes, picture), *tiles]))

    def _read(self, searcher: Searcher, pane: int) -> Pane | None:
        """None where its graph is damaged."""
        for _, graph in searcher.graphs([pane]):
            box = self._places[pane][1] if searcher is self._tiles else graph.frame.tolist()
            return Pane(
                searcher, pane, self._owner(searcher, pane), graph, to_original(box, graph.size)
            )
        return None
