"""A collection's pictures and tiles as one set of panes, and those that are like a part."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from graphs.arrays import Floats
from graphs.geometry import box_areas, box_under
from graphs.matching.photo.query import PhotoQuery
from graphs.matching.photo.views import cut_out
from graphs.plate import Plate
from graphs.scene import SceneGraph
from graphs.working import to_original
from index.parallel import Inline
from index.vectors.searcher import Searcher
from retrieval.search.sources import ByAppearance

KEPT = 256  # panes that stay unpacked
POOL = 4000  # panes that a picture is first compared with, so that its time does not grow
BLOCK = 32  # pictures that share a pool
USUAL = 30  # the place of the neighbour whose likeness is taken for chance
VIEW_WEIGHTS = np.array([0.7, 1], np.float32)

Scopes = tuple[Searcher, Searcher]  # of some pictures, and of their tiles


class Key(NamedTuple):
    is_tile: bool
    id: int


class Like(NamedTuple):
    lead: float  # of its likeness, over the usual
    part: PhotoQuery
    pane: Key


@dataclass(frozen=True, eq=False)
class Pane:
    """A picture, or one of its tiles. Boxes are in its own working pixels."""

    picture: int
    graph: SceneGraph
    outward: Floats  # (3, 3): to its picture's working pixels
    read_plate: Callable[[], Plate | None]

    @cached_property
    def plate(self) -> Plate | None:
        """Of its whole picture."""
        return self.read_plate()

    def part(self, box: Floats) -> PhotoQuery | None:
        return cut_out(self.graph, self.plate, box) if self.plate else None

    def in_picture(self, box: Floats) -> Floats:
        return box_under(box, self.outward)

    def share(self, box: Floats) -> float:
        """Of its whole picture."""
        return float(box_areas(box) / box_areas(self.plate.frame)) if self.plate else 0


class Panes:
    def __init__(self, searcher: Searcher) -> None:
        self.everything: Scopes = (searcher, tiles := searcher.tiles())
        self._pictures, self._places = searcher.pictures(), tiles.places(tiles.pictures())
        self._tiles_of = defaultdict(list)
        for tile, (picture, _) in self._places.items():
            self._tiles_of[picture].append(Key(True, tile))
        self.pane, self._pool = lru_cache(KEPT)(self._read), lru_cache(4)(self._pool_of_block)

    def of(self, picture: int) -> list[Pane]:
        """The whole, and then its tiles."""
        keys = Key(False, picture), *self._tiles_of.get(picture, ())
        return list(filter(None, map(self.pane, keys)))

    def owner(self, key: Key) -> int:
        return self._places[key.id][0] if key.is_tile else key.id

    def pool(self, picture: int) -> Scopes:
        """All of a small collection. Of a large one, what was indexed beside it, and a sample."""
        return self._pool(int(np.searchsorted(self._pictures, picture)) // BLOCK)

    def likes(
        self, parts: list[PhotoQuery], scopes: Scopes, count: int, is_wanted: Callable[[int], bool]
    ) -> list[Like]:
        """Each part with its nearest panes of wanted pictures, the most unusually like first."""
        residuals, likes = np.array([part.sides[0].residuals[0] for part in parts]), list[Like]()
        for is_tile, searcher in zip((False, True), scopes, strict=True):
            if not (parts and searcher.count):
                continue
            rankings = ByAppearance(residuals, VIEW_WEIGHTS, count).rankings(searcher, Inline())
            for part, ranking in zip(parts, rankings, strict=True):
                keys = (Key(is_tile, one) for one in ranking.pictures.tolist())
                scored = zip(ranking.scores.tolist(), keys, strict=True)
                wanted = [(score, key) for score, key in scored if is_wanted(self.owner(key))]
                usual = wanted[USUAL][0] if len(wanted) > USUAL else 0
                likes += [Like(score - usual, part, key) for score, key in wanted]
        return sorted(likes, key=lambda like: -like.lead)

    def _pool_of_block(self, block: int) -> Scopes:
        pictures, panes = self._pictures, len(self._pictures) + len(self._places)
        if panes <= POOL:
            return self.everything
        half = max(POOL * len(pictures) // panes // 2, BLOCK)
        start = max(min(block * BLOCK + (BLOCK - half) // 2, len(pictures) - half), 0)
        sample = np.random.default_rng(block).choice(pictures, half)
        some = self.everything[0].within(np.union1d(pictures[start : start + half], sample))
        return some, some.tiles()

    def _read(self, key: Key) -> Pane | None:
        """None where its graph is damaged."""
        searcher = self.everything[key.is_tile]
        graph = dict(searcher.graphs([key.id])).get(key.id)
        if graph is None:
            return None
        box = self._places[key.id][1] if key.is_tile else graph.frame.tolist()
        outward = to_original(box, graph.size)
        return Pane(self.owner(key), graph, outward, lambda: searcher.plate(key.id, graph.size))
