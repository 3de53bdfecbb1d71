"""From the matches of a photo's views to the evidence about each picture."""

from collections.abc import Iterable, Set
from dataclasses import replace
from functools import cache, partial
from operator import call

import numpy as np

from graphs.appearance.descriptors import VIEWS
from graphs.find import Find
from graphs.matching.photo.query import PhotoQuery
from graphs.plate import Plate
from graphs.regions.detect import find_regions
from graphs.scene import SceneGraph
from retrieval.readings import Photo
from retrieval.search.candidates import Candidates, Shortlist
from retrieval.search.evidence import SCANNED, Evidence, Ranking
from retrieval.search.matcher import Batch, Matcher
from retrieval.search.neighbours import Neighbourhood, evidence_of
from retrieval.search.photo.view import PhotoView, ViewMatch, Whole
from retrieval.search.sources import ByAppearance

PRIOR = -8.0  # evidence about a picture before anything is known of it
SIGNATURE_WEIGHT = 25.0  # evidence for likeness alone: never more than matching it would give
NEIGHBOURS, BOXED_NEIGHBOURS = 200, 800  # by Hamming distance, which ASMK then scores
WEAK_SUPPORT = 3.5  # under which a match is no better than chance
LEADERS = 6  # a search is settled where its matches are all among so many likeliest signatures,
DECISIVE = 15.0  # ... and one has this support
FEWEST_NODES = 24  # a photo with fewer is too bare to rank pictures by,
BARE_COPY = 24.0  # ... and finds only those with this much evidence
COPY_COINCIDENCE = 0.6  # past which a picture is a copy of a drawing
NEAR_A_MATCH, MOST_NEAR = 8, 450  # pictures in the graph for each one matched, or twice the wanted
NEAR_A_HIT = 6  # ... and at most so many for each that is wanted
UNTRIED = 4.5  # evidence that matching would give by chance
PROMISING = 0.1  # of what diffuses, from which a picture is worth matching
SETTLED = 0.4  # ... and from which an untried one keeps a search from being settled
BARE_NOTE = "This picture has next to no contours to match."


class PhotoMatcher(Matcher[Photo, PhotoView, ViewMatch]):
    view: Whole

    def prepared(self) -> Whole:
        photo, context = self.reading, self.context
        rgb, mirror = photo.picture.rgb, context.options.mirror
        if photo.graph:
            return Whole(PhotoQuery.from_graph(photo.graph, Plate.of(rgb), mirror))
        regions = context.pool.submit(find_regions, rgb)
        return Whole(PhotoQuery.from_pixels(rgb, regions.result, mirror, photo.boxed))

    def begin(self) -> None:
        super().begin()
        self.own = self.context.searcher.held_at(self.reading.file, self.reading.picture.page)
        self.is_bare = len(self.view.query.points) < FEWEST_NODES
        self.is_part = self.reading.boxed or self.view.is_mark

    def restart(self, view: PhotoView) -> None:
        super().restart(view)
        self._looks: list[Candidates] = []
        self._reached: dict[int, float] | None = None
        self._graph: Neighbourhood | None = None
        self.coarse_looks: list[Candidates] = []  # as `looks`, once a tier has asked for them

    def by_appearance(self, probe: int) -> ByAppearance:
        """It ranks the pictures for each side. Probe 0 is the whole query, 1 its coarse levels."""
        query = self.view.query
        residuals = np.array([side.residuals[probe] for side in query.sides])
        neighbours = BOXED_NEIGHBOURS if query.partial else NEIGHBOURS
        return ByAppearance(residuals, query.view_weights, max(neighbours, self.context.wanted))

    @property
    def looks(self) -> list[Candidates]:
        """For each side, the pictures in the order of their signatures."""
        self._looks = self._looks or self.context.ask(self.by_appearance(0))
        return self._looks

    @property
    def has_pixels(self) -> bool:
        """Whether other views can be made from its pixels. They would see an overlay."""
        masked = len(self.view.query.masked) or self.overlays()
        return not (self.reading.graph or self.is_bare or masked)

    def overlays(self) -> list[np.ndarray]:
        """An overlay brings more wrong pictures than right. A logo's letters bring fewer."""
        found = [match.overlay for match in self._all(self.matches) if match.overlay is not None]
        return (
            found if len(found) > sum(map(self.is_verified, self.matches.keys() - self.own)) else []
        )

    def best_support(self) -> float:
        return max((one.support for one in self._all(self.matches.keys() - self.own)), default=0)

    def is_lost(self) -> bool:
        return self.best_support() < WEAK_SUPPORT

    def is_verified(self, picture: int) -> bool:
        return any(match.verified for match in self.matches.get(picture, {}).values())

    def _all(self, pictures: Iterable[int]) -> Iterable[ViewMatch]:
        return (match for picture in pictures for match in self.matches[picture].values())

    def compare_all(
        self, views: dict[int, list[PhotoView]]
    ) -> Iterable[tuple[int, dict[PhotoView, ViewMatch]]]:
        used = {view for some in views.values() for view in some}
        tables = [
            partial(query.distance_table, side, kind)
            for view in used
            for query, side in view.matched
            for kind in range(len(VIEWS))
        ]
        list(self.context.pool.map(call, tables))  # or else each thread would make them
        return self.on_graphs(self.compare, views)

    def compare(self, view: PhotoView, picture: int, graph: SceneGraph) -> ViewMatch:
        return view.match(graph, cache(partial(self.context.searcher.plate, picture, graph.size)))

    def is_settled(self) -> bool:
        return self.is_decided() and not self.untried()

    def is_decided(self) -> bool:
        """One picture matches decisively, and the matches run out among the first few."""
        is_plain = not (self.view.is_mark or self.view.query.partial or self.overlays())
        if not is_plain or self.context.probe is not None or self.best_support() < DECISIVE:
            return False
        leaders = {picture for side in self.looks for picture in side.best(LEADERS)}
        return set(filter(self.is_verified, self.matches)) <= leaders

    def match(self, batch: Batch[PhotoView]) -> None:
        super().match(batch)
        self._reached = None

    def reached(self) -> dict[int, float]:
        """The share that diffuses to each picture near the best ones, up to 1."""
        context = self.context
        if self.is_bare or not context.has_graph or not context.uses("diffusion"):
            return {}
        verified = list(filter(self.is_verified, self.matches))
        if self.is_part and set(verified) <= self.own:
            return {}  # a guess at a part says nothing of the pictures that are like the rest
        if self.is_lost() and not verified:
            return {}  # ... nor does a guess at anything
        if len(verified) >= context.wanted and context.probe is None:
            return dict.fromkeys(verified, 1)  # no other picture will be a hit
        if self._reached is None:
            signatures = self.view.query.graph.appearance.signatures
            self._graph = self._graph or Neighbourhood(signatures, self.own, context)
            self._reached = self._graph.reached(self.ranking, self._graph_size())
        return self._reached

    def _graph_size(self) -> int:
        wanted = self.context.wanted
        needed = max(2 * wanted, NEAR_A_MATCH * len(self.matches))
        return min(needed, max(NEAR_A_HIT * wanted, MOST_NEAR // 3), MOST_NEAR)

    def promising(self, least: float = PROMISING) -> Shortlist:
        """The unverified pictures that the graph reaches with this share, best first.

        There are none while nothing has real support, since the graph then starts from a guess.
        """
        if self.is_lost():
            return {}
        reached = self.reached()
        some = (one for one in reached if reached[one] > least and not self.is_verified(one))
        best = sorted(some, key=reached.__getitem__, reverse=True)
        return {picture: self._sources_of(picture) for picture in best}

    def untried(self) -> Shortlist:
        """The pictures that the graph ties closely to the matches, and that were not matched."""
        return {one: by for one, by in self.promising(SETTLED).items() if one not in self.matches}

    def _sources_of(self, picture: int) -> Set[str]:
        """What proposed a picture, and unless it is verified, what led the graph to it."""
        known = self.ranking[picture].sources if picture in self.ranking else set()
        if self._graph and picture in self._graph.sources and not self.is_verified(picture):
            return (known - SCANNED) | {self._graph.sources[picture]}
        return known

    def weigh(self) -> Ranking:
        """Past the candidates, a picture has only the evidence of its signatures."""
        ranking, count = {}, max(self.context.wanted, MOST_NEAR // 3)
        for looks in (*self.coarse_looks[:1], self.looks[0]):
            for picture, score in zip(looks.best(count), looks.scores.tolist(), strict=False):
                terms = {"prior": PRIOR, "signature": SIGNATURE_WEIGHT * score}
                ranking[picture] = Evidence(self.reading, picture, terms, sources={looks.source})
        for picture, matches in self.matches.items():
            known = ranking.get(picture) if self.view not in matches else None
            ranking[picture] = self._evidence(picture, list(matches.values()), known)
        return ranking

    def _evidence(self, picture: int, matches: list[ViewMatch], known: Evidence | None) -> Evidence:
        """`known` has the evidence of its signatures, where the photo itself was not matched."""
        verified = self.is_verified(picture)
        terms = {"prior": PRIOR}
        for name, value in (term for match in matches for term in match.terms.items()):
            terms[name] = max(terms.get(name, value), value)
        if known and "match" not in terms:
            terms["signature"] = known.terms["signature"]

        @cache
        def finds() -> list[Find]:
            matches.sort(key=lambda one: (one.verified, one.precedence, one.total), reverse=True)
            return next(filter(None, (match.finds() for match in matches)), [])

        return Evidence(self.reading, picture, terms, verified, finds, self.sources[picture])

    def verified(self) -> Ranking:
        if self.is_bare:
            return {one: entry for one, entry in self.ranking.items() if entry.total >= BARE_COPY}
        if not (reached := self.reached()):
            return self.ranking
        ranking = {}
        for one in self.ranking.keys() | reached.keys():
            entry = self.ranking.get(one) or Evidence(self.reading, one, {"prior": PRIOR})
            terms = {"neighbours": evidence_of(1 if one in self.own else reached.get(one, 0))}
            if one not in self.matches:
                terms["untried"] = UNTRIED
            ranking[one] = replace(entry.plus(**terms), sources=self._sources_of(one))
        return ranking

    def notes(self) -> list[str]:
        return [BARE_NOTE] if self.is_bare and not self.reading.fallback else []


class CopyMatcher(PhotoMatcher):
    def verified(self) -> Ranking:
        return {
            picture: self.ranking[picture]
            for picture, matches in self.matches.items()
            if any(one.verified and one.coincidence > COPY_COINCIDENCE for one in matches.values())
        }

    def is_settled(self) -> bool:
        return True
