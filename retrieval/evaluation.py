"""Measuring a search against known answers."""

import math
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from graphs.arrays import Floats
from graphs.geometry import box_overlap
from index.errors import InputError
from index.paths import checked_folder
from index.progress import Progress, quiet
from retrieval.collection import Collection, reads_words
from retrieval.manifests import Answers, Manifest, folder_queries, read_manifest
from retrieval.options import MOST_EXAMPLES, NO_READER
from retrieval.parts import part_of
from retrieval.results import Hit, Results
from retrieval.scope import PathLike

TOP = 300
FIRST = 10
SLACK = 0.5  # seconds by which a span may miss a still
FALSE_BOXES_PER_PICTURE = 0.3

Overlap = Callable[[Floats, Floats], Floats]  # a box against true boxes: 0.5 or more is correct
Figures = dict[str, float]  # of one query; NaN where one does not apply
Asked = tuple[str | None, Answers]  # with no picture, the answers' words are the query


def average_precision(ranks: Sequence[int], relevant: int) -> float:
    """Average precision, from the ascending, 0-based `ranks` of the relevant pictures returned."""
    return sum((found + 1) / (rank + 1) for found, rank in enumerate(ranks)) / relevant


def normalised_rank(ranks: Sequence[int], relevant: int, pictures: int) -> float:
    """Equation 9 of the regions paper: 0 is perfect. A picture that was not returned ranks last."""
    missing = range(pictures - 1, pictures - 1 - (relevant - len(ranks)), -1)
    return (sum(ranks) + sum(missing) - relevant * (relevant - 1) / 2) / (pictures * relevant)


def found_rate(
    hits: Sequence[Hit], answers: Answers, pictures: int, overlap: Overlap = box_overlap
) -> float:
    """The share of true boxes found, best score first, before the false boxes pass their limit."""
    boxes = sorted(
        ((match.score, hit.path, match.box) for hit in hits for match in hit.matches),
        key=lambda row: -row[0],
    )
    free = {path: np.ones(len(true), np.bool_) for path, true in answers.items()}
    claimed = false = 0
    for _, path, box in boxes:
        overlaps = (
            overlap(np.array(box, np.float32), answers[path]) * free[path]
            if path in answers
            else np.zeros(0)
        )
        if overlaps.max(initial=0) >= 0.5:
            free[path][overlaps.argmax()] = False
            claimed += 1
        elif (false := false + 1) > FALSE_BOXES_PER_PICTURE * pictures:
            break
    return claimed / sum(map(len, answers.values()))


def _counted(hits: Iterable[Hit], answers: Answers) -> list[Hit]:
    return [hit for hit in hits if hit.path not in answers.ignored]


def _ranks(hits: Iterable[Hit], answers: Answers) -> list[int]:
    order = dict.fromkeys(hit.path for hit in _counted(hits, answers))
    return [rank for rank, path in enumerate(order) if path in answers]


def measure(hits: Sequence[Hit], answers: Answers, pictures: int) -> Figures:
    """One query's figures. `pictures` is how many could have been returned."""
    hits, ranks = _counted(hits, answers), _ranks(hits, answers)
    verified = {hit.path for hit in hits if hit.confident}
    counts = {
        "confident": float(bool(verified)),
        "verified": len(verified),
        "verified_right": len(verified & answers.keys()),
    }
    figures = dict.fromkeys(("mAP", "top1", "normalised_rank", "found"), math.nan) | counts
    if answers:
        figures["mAP"] = average_precision(ranks, len(answers))
        figures["top1"] = float(ranks[:1] == [0])
        figures["normalised_rank"] = normalised_rank(ranks, len(answers), pictures)
    if any(map(len, answers.values())):
        figures["found"] = found_rate(hits, answers, pictures)
    if (second := answers.second) is not None:
        spans = hits[0].spans or [] if ranks[:1] == [0] else []
        figures["in_span"] = float(any(a - SLACK <= second <= b + SLACK for a, b in spans))
    boxed = [hit for hit in hits[:FIRST] if len(answers.get(hit.path, ()))]
    right = sum(
        box_overlap(np.array(match.box, np.float32), answers[hit.path]).max() >= 0.5
        for hit in boxed
        for match in hit.matches[:1]
    )
    return figures | {"boxed": len(boxed), "boxed_right": int(right)}


def evaluate(
    benchmark: PathLike,
    db: PathLike | None = None,
    *,
    model: PathLike | None = None,
    feedback: int = 0,
    progress: Progress = quiet,
    **options: Any,
) -> dict[str, Any]:
    """Index a manifest's folders, in `db` or a temporary collection, and run its queries.

    `feedback` is a number of rounds, in each of which the best ten are judged and made examples.
    """
    if not isinstance(feedback, Integral) or not 0 <= feedback * FIRST <= MOST_EXAMPLES:
        raise InputError(f"feedback must be from 0 to {MOST_EXAMPLES // FIRST}, not {feedback}.")
    path = Path(benchmark).expanduser()
    manifest = Manifest([os.path.realpath(path)], []) if path.is_dir() else read_manifest(path)
    for folder in manifest.folders:
        checked_folder(folder)
    if manifest.worded and not (db or model):
        raise InputError(f"{path} has queries of words alone. Add --model siglip2.")
    with ExitStack() as stack:
        collection = stack.enter_context(
            Collection(db or stack.enter_context(tempfile.TemporaryDirectory()))
        )
        detail = manifest.detail or None
        collection.index(*manifest.folders, model=model, detail=detail, progress=progress)
        run = _Run(collection, manifest, options | {"under": manifest.folders})
        figures = []
        for asked, hits in zip(run.asked, run.first_searches(), strict=True):
            figures.append(run.measured(asked, hits, feedback))
            progress("Searching", len(figures), len(run.asked))
    return {"pictures": len(run.paths), "queries": len(figures)} | _summary(figures, run.asked)


class _Run:
    """A manifest's queries in one collection."""

    def __init__(self, collection: Collection, manifest: Manifest, options: dict[str, Any]) -> None:
        self._collection, self._options = collection, options
        self._reads_words = options.get("method", "best") == "best" and reads_words(collection)
        if manifest.worded and not reads_words(collection):
            raise InputError(NO_READER)
        rows = (row for folder in manifest.folders for row in collection.list(under=folder))
        self.paths = {row["path"] for row in rows}
        self.asked: list[Asked] = [*manifest.queries, *((None, one) for one in manifest.worded)]
        self.asked = self.asked or [*folder_queries(manifest.folders[0], self.paths)]
        for answer in (one for _, answers in self.asked for one in answers.keys() - self.paths):
            raise InputError(
                f"{answer} is listed as relevant, "
                "but is not a readable picture in the manifest's folders."
            )

    def first_searches(self) -> Iterator[Results]:
        pictures = [query for query, _ in self.asked if query]
        yield from self._collection.search_many(pictures, TOP, **self._options)
        yield from map(self._search, self.asked[len(pictures) :])

    def _search(self, asked: Asked, top: int = TOP, **more: Any) -> Results:
        query, answers = asked
        words = {} if query else {"words": answers.words}
        return self._collection.search(query, top, **self._options | words | more)

    def measured(self, asked: Asked, hits: Results, feedback: int) -> Figures:
        query, answers = asked
        figures = measure(hits, answers, len(self.paths - {part_of(query).whole}))
        if query and answers and answers.words and self._reads_words:
            figures |= self._by_words(asked)
        return figures | (self._after_feedback(asked, hits, feedback) if feedback else {})

    def _by_words(self, asked: Asked) -> Figures:
        """The AP of the words alone, and the top-10 precision of words and query together."""
        answers = asked[1]
        alone, both = self._search((None, answers)), self._search(asked, FIRST, words=answers.words)
        boxed = sum(hit.path in answers and bool(hit.matches) for hit in both)
        return {
            "words_mAP": average_precision(_ranks(alone, answers), len(answers)),
            "words_and_query_top10": boxed / min(FIRST, len(answers)),
        }

    def _after_feedback(self, asked: Asked, first: Results, rounds: int) -> Figures:
        """The AP of the first search and of the last, on the pictures that were never judged."""
        answers, hits, judged = asked[1], first, list[Hit]()
        for _ in range(rounds if answers else 0):
            judged += _counted(hits, answers)[:FIRST]
            like = [hit for hit in judged if hit.path in answers]
            hits = self._search(asked, like=like, unlike=[one for one in judged if one not in like])
        seen = {hit.path for hit in judged}
        left = {path: boxes for path, boxes in answers.items() if path not in seen}
        rest = Answers(left, answers.ignored | seen)
        return {
            name: average_precision(_ranks(found, rest), len(rest)) if rest else math.nan
            for name, found in (("unjudged_mAP_before", first), ("unjudged_mAP", hits))
        }


def _summary(figures: list[Figures], asked: list[Asked]) -> dict[str, float | None]:
    def share(part: float, whole: float) -> float | None:
        return round(part / whole, 4) if whole else None

    verified, right, boxed, boxed_right = (
        sum(row.pop(name) for row in figures)
        for name in ("verified", "verified_right", "boxed", "boxed_right")
    )
    columns = {
        name: [value for row in figures if not math.isnan(value := row.get(name, math.nan))]
        for name in dict.fromkeys(name for row in figures for name in row)
    }
    return {name: share(sum(values), len(values)) for name, values in columns.items()} | {
        "first_box": share(boxed_right, boxed),
        "verified_precision": share(right, verified),
        "verified_recall": share(right, sum(len(answers) for _, answers in asked)),
        "verified_wrong": verified - right,
    }
