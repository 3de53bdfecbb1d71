"""The two papers' searches: an index proposes pictures, and the paper's method scores them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from graphs.find import Find
from graphs.matching.published.contours import drawing_network, match_as_published
from graphs.matching.published.poses import PosedDrawing
from graphs.matching.published.regions import match_regions, region_find
from graphs.regions.detect import find_regions
from graphs.regions.distance import PAIRING_THRESHOLD
from graphs.scene import SceneGraph
from index.errors import PictureError
from retrieval.readings import Example, PaperContours, PaperRegions
from retrieval.search.candidates import Candidates, everything, shortlist
from retrieval.search.drawing.matcher import shape_query
from retrieval.search.drawing.sources import votes
from retrieval.search.evidence import SURE, Evidence, Ranking
from retrieval.search.matcher import Batch, Matcher, Method
from retrieval.search.sources import ByRegions

RESCORED = 300  # pictures from the index that are matched exactly
RESCORING_NEIGHBOURS, RESCORING_LISTS = 300, 32  # for each query region


class PaperMatch(NamedTuple):
    total: float
    finds: Callable[[], list[Find]]


@dataclass(frozen=True, eq=False)
class PaperView:
    candidates: Callable[[], Candidates]
    match: Callable[[SceneGraph], PaperMatch]


def _evidence(likeness: float) -> float:
    """Of a paper's own score from 0 to 1."""
    return SURE * (likeness - 0.5)


class PaperMatcher[Paper: Example](Matcher[Paper, PaperView, PaperMatch]):
    def compare_all(
        self, views: dict[int, list[PaperView]]
    ) -> Iterable[tuple[int, dict[PaperView, PaperMatch]]]:
        return self.on_graphs(lambda view, _, graph: view.match(graph), views)

    def weigh(self) -> Ranking:
        return {
            one: Evidence(self.reading, one, {"paper": total}, False, finds, self.sources[one])
            for one, matches in self.matches.items()
            for total, finds in matches.values()
        }


class RegionMatcher(PaperMatcher[PaperRegions]):
    """Candidates from the 260-d index, scored exactly by equations 7 and 8."""

    def prepared(self) -> PaperView:
        photo = self.reading
        regions = photo.graph.regions if photo.graph else find_regions(photo.picture.rgb)
        source = ByRegions(regions, RESCORING_NEIGHBOURS, RESCORING_LISTS)

        def match(graph: SceneGraph) -> PaperMatch:
            """A picture with no regions ranks below one whose regions all went unpaired."""
            paired = match_regions(regions, graph.regions)
            score = max(1 - paired.distance / PAIRING_THRESHOLD, 1e-4) if len(graph.regions) else 0
            if not len(paired.pairs):
                return PaperMatch(_evidence(score), list)
            return PaperMatch(
                _evidence(score), lambda: [region_find(regions, graph.regions, paired, score)]
            )

        return PaperView(lambda: self.context.ask(source)[0], match)


class ContourMatcher(PaperMatcher[PaperContours]):
    """Candidates by the structure index's votes, matched by relaxation with a pose."""

    def prepared(self) -> PaperView:
        context, outline, levels = self.context, self.reading.outline, self.context.options.ks
        network = drawing_network(outline, levels)
        if not network.context.any():
            raise PictureError(
                f"The drawing has no {min(levels)} adjacent segments, "
                "which --method contours needs."
            )
        finds_in: Callable[[SceneGraph], list[Find]] = (
            PosedDrawing.of(outline, network, levels).match
            if context.uses("pose")
            else partial(match_as_published, outline, network, levels)
        )

        def match(graph: SceneGraph) -> PaperMatch:
            finds = [replace(find, score=_evidence(find.score)) for find in finds_in(graph)]
            return PaperMatch(finds[0].score if finds else _evidence(0), lambda: finds)

        return PaperView(lambda: votes(shape_query(self.reading, context), context), match)


def rescored[Paper: Example](matcher: PaperMatcher[Paper]) -> Iterator[Batch[PaperView]]:
    context = matcher.context
    candidates = shortlist((matcher.view.candidates(), max(RESCORED, context.wanted)))
    yield Batch(
        {
            matcher.view: everything(context.searcher, candidates)
            if context.tries_all
            else candidates
        }
    )


REGIONS = Method(RegionMatcher, [rescored])
CONTOURS = Method(ContourMatcher, [rescored])
