"""From a drawing's placements to the evidence about each picture, and its verification."""

import heapq
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import islice

import numpy as np

from graphs.arrays import Floats, best_first
from graphs.diffusion import diffuse, spread_of
from graphs.find import Find
from graphs.geometry import box_areas
from graphs.matching.shape.adaptation import Adapted
from graphs.matching.shape.calibration import Calibration
from graphs.matching.shape.edge_table import Contours
from graphs.matching.shape.likeness import FindLikeness
from graphs.matching.shape.match import ShapeQuery
from graphs.matching.shape.placements import Placements
from graphs.scene import SceneGraph
from index.parallel import in_order
from retrieval.readings import Drawing
from retrieval.search.candidates import Candidates
from retrieval.search.context import Context
from retrieval.search.evidence import NOTHING, Evidence, Ranking
from retrieval.search.matcher import Batch, Matcher

FEWEST_SETTLED = 10  # hits that must be verified for a search to end early, however few are wanted
DIFFUSED = 400  # finds that support each other
FURTHER_HANDICAP = 3.0  # log-odds against a picture's further finds being among those
STRENGTH = 3.0  # log-odds for one deviation of their support
FULL_STRENGTH_AT = 100  # finds: among fewer, the best are too large a share to learn from
JUDGED = 10.0  # log-odds for a find in a picture that the user likes
FILLED = 0.8  # share of a picture in a find's box, from which the picture is that artwork
PLAIN_NOTE = (
    "So plain a drawing fits most pictures, so no hit is verified. Draw more of the outline."
)

Terms = dict[str, float]


@dataclass(frozen=True, eq=False)
class DrawingView:
    query: ShapeQuery  # as it was drawn
    adapted: Adapted | None = None
    votes: Candidates = field(default_factory=lambda: Candidates.of("structures", {}))


@dataclass(frozen=True, eq=False)
class Fit:
    """A view's placements in one picture, best first."""

    contours: Contours
    placed: Placements | None  # None where the picture has not a segment

    @property
    def total(self) -> float:
        return float(self.placed.odds[0]) if self.placed else sum(NOTHING.values())


def shape_query(drawing: Drawing, context: Context) -> ShapeQuery:
    options, score = context.options, context.settings.score
    return ShapeQuery(drawing.outline, options.mirror, options.any_rotation, drawing.sheet, score)


class DrawingMatcher(Matcher[Drawing, DrawingView, Fit]):
    def prepared(self) -> DrawingView:
        query = shape_query(self.reading, self.context)
        self.calibration = Calibration(query, self.context.settings.calibration)
        return DrawingView(query)

    def begin(self) -> None:
        self.contours: dict[int, Contours] = {}  # by picture, those that will be needed again
        self.screened: dict[int, float] = {}  # ... and the log-odds at the voted pose alone
        self._to_beat: dict[int, float] = {}
        super().begin()

    def restart(self, view: DrawingView) -> None:
        self.contours |= {picture: fit.contours for picture, fit in self.fits.items()}
        super().restart(view)
        self._likeness = FindLikeness(view.query, self.context.pool.map)
        self._leading: dict[int, int] = {}  # by picture, its best placement after feedback

    @property
    def fits(self) -> dict[int, Fit]:
        return {one: fit for one, matches in self.matches.items() for fit in matches.values()}

    @property
    def placed(self) -> dict[int, Placements]:
        return {picture: fit.placed for picture, fit in self.fits.items() if fit.placed}

    def compare_all(
        self, views: dict[int, list[DrawingView]]
    ) -> Iterable[tuple[int, dict[DrawingView, Fit]]]:
        return self.on_graphs(self._compare, views)

    def _compare(self, view: DrawingView, picture: int, graph: SceneGraph) -> Fit:
        contours = self.contours.pop(picture, None) or Contours.of(graph)
        return Fit(
            contours, (view.adapted or view.query).place(contours, view.votes.poses.get(picture))
        )

    def match(self, batch: Batch[DrawingView]) -> None:
        super().match(batch)
        if self.context.show:
            self.context.show(self._ranked(self._fits_alone()))

    def weigh(self) -> Ranking:
        terms = self._with_feedback(self._fits_alone())
        self._leading = {
            one: int(np.argmax([sum(find.values()) for find in terms[one]])) for one in terms
        }
        return self._ranked(terms)

    def best_placement(self, picture: int) -> Placements:
        """After feedback. The picture must have one."""
        placed = next(iter(self.matches[picture].values())).placed
        assert placed and self.ranking
        return placed[[self._leading[picture]]]

    def _fits_alone(self) -> dict[int, list[Terms]]:
        """The best find in a stored example counts as right, or all its finds as wrong."""
        terms = {
            picture: [{"fit": odds} for odds in placed.odds.tolist()]
            for picture, placed in self.placed.items()
        }
        for picture, wanted in self.context.judged.items():
            for find in terms.get(picture, [])[: 1 if wanted else None]:
                find["judged"] = JUDGED if wanted else -JUDGED
        return terms

    def _with_feedback(self, terms: dict[int, list[Terms]]) -> dict[int, list[Terms]]:
        """Each picture's best find takes part, and the best of their further finds."""
        fits, placed = self.fits, self.placed
        if len(terms) < 3 or not self.context.uses("diffusion"):
            return terms
        finds = heapq.nlargest(
            DIFFUSED,
            ((picture, i) for picture in terms for i in range(len(terms[picture]))),
            key=lambda at: terms[at[0]][at[1]]["fit"] - (FURTHER_HANDICAP if at[1] else 0),
        )
        odds, own = np.array(
            [(sum(terms[one][i].values()), placed[one].own[i]) for one, i in finds]
        ).T
        alike = self._likeness.among(
            {(one, i): (fits[one].contours, placed[one].transforms[i]) for one, i in finds}
        )
        strength = STRENGTH * min(len(finds) / FULL_STRENGTH_AT, 1)
        gains = diffuse(odds, spread_of(alike), strength, sure=[int(own.argmax())])
        gained, least = dict(zip(finds, gains.tolist(), strict=True)), min(float(gains.min()), 0)
        return {
            one: [find | {"neighbours": gained.get((one, i), least)} for i, find in enumerate(some)]
            for one, some in terms.items()
        }

    def _ranked(self, terms: Mapping[int, list[Terms]]) -> Ranking:
        ranking = {}
        for picture, fit in self.fits.items():
            some = terms.get(picture, [NOTHING])
            totals = [sum(find.values()) for find in some]
            finds = cache(partial(_finds, self.calibration, fit, totals))
            best = some[totals.index(max(totals))]
            ranking[picture] = Evidence(
                self.reading, picture, best, False, finds, self.sources[picture]
            )
        return ranking

    def locate(self, picture: int) -> list[Find]:
        for _, graph in self.context.searcher.graphs([picture]):
            fit = self._compare(self.first_view, picture, graph)
            return _finds(self.calibration, fit, fit.placed.odds.tolist() if fit.placed else [])
        return []

    def standings(self) -> tuple[list[int], Floats, Floats]:
        """The pictures, with their best finds' log-odds by shape alone and after feedback."""
        ranking, placed = self.ranking, self.placed
        own = [placed[picture].own[self._leading[picture]] for picture in placed]
        totals = [ranking[picture].total for picture in placed]
        return list(placed), np.array(own, np.float32), np.array(totals, np.float32)

    def _verified_among(self, count: int, all_or_none: bool = False) -> Iterator[int]:
        """Of so many of the best. Decoys take time, so they are tried last and lazily."""
        pictures, own, totals = self.standings()
        best = best_first(totals, count)
        likely = best[self.calibration.stands_out(own, totals)[best]].tolist()
        if not likely or (all_or_none and len(likely) < count):
            return
        fits = self.fits if self.calibration.decoys else {}

        def beats_decoys(i: int) -> bool:
            if fits and pictures[i] not in self._to_beat:
                self._to_beat[pictures[i]] = self.calibration.to_beat(fits[pictures[i]].contours)
            return bool(own[i] >= self._to_beat.get(pictures[i], -np.inf))

        passed = zip(likely, in_order(self.context.pool, beats_decoys, likely), strict=True)
        yield from (pictures[i] for i, beats in passed if beats)

    def is_settled(self) -> bool:
        """The hits that were asked for are all verified, and no model may yet reorder them."""
        context = self.context
        if context.tries_all or context.chosen is not None:
            return True
        wanted = max(context.options.top, FEWEST_SETTLED)
        if context.probe is not None or len(self.placed) <= wanted:
            return False
        return self.has_verified(wanted)

    def has_verified(self, count: int) -> bool:
        """Whether so many of the best are all verified."""
        return len(list(self._verified_among(count, all_or_none=True))) == count

    def verified(self) -> Ranking:
        context, ranking = self.context, self.ranking
        count = len(ranking) if context.options.confident or context.chosen else context.wanted
        passed = islice(self._verified_among(count), context.wanted)
        return ranking | {
            picture: replace(ranking[picture], verified=True)
            for picture in passed
            if not self._is_other_artwork(picture)
        }

    def _is_other_artwork(self, picture: int) -> bool:
        """Icons of one set share most of their outline. Only the photo reading may verify those."""
        if not self.reading.unclear:
            return False
        frame = next(iter(self.matches[picture].values())).contours.graph.frame
        return bool(box_areas(self.best_placement(picture).boxes[0]) > FILLED * box_areas(frame))

    def notes(self) -> list[str]:
        return [PLAIN_NOTE] if self.calibration.too_plain else []


def _finds(calibration: Calibration, fit: Fit, totals: list[float]) -> list[Find]:
    """In a verified picture, a further find is verified only if it is clear on its own."""
    if not (placed := fit.placed):
        return []
    order = best_first(np.array(totals), len(totals)).tolist()
    clear = calibration.is_clear(placed.own)
    return [
        calibration.query.describe(
            fit.contours.graph, placed, i, totals[i], bool(i == order[0] or clear[i])
        )
        for i in order
    ]
