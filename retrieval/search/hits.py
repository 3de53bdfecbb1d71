"""From evidence to hits: one for each file that holds them, in the originals' pixels."""

import math
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import islice

import numpy as np

from graphs.arrays import Bytes, Floats
from graphs.find import Find
from graphs.footage import joined
from graphs.geometry import transformed
from graphs.working import from_working
from index.moments import shown_place
from index.paths import resolved
from index.store.holdings import Holding
from index.store.pictures import BATCH
from index.store.store import StoredPicture
from index.vectors.searcher import Searcher
from retrieval.display.report import hit_html, results_html
from retrieval.query import Query
from retrieval.readings import Example, Footage
from retrieval.results import Hit, Match, Origin, Results
from retrieval.search.evidence import Evidence, Ranking, score_of

MOST_POINTS = 100  # pairs and contours reported for one match


def rank(query: Query, searcher: Searcher, ranking: Ranking, notes: list[str]) -> Results:
    hits = [
        make_hit(query, entry, stored.held, stored, place, _spans(entry, stored, ranking))
        for place, (entry, stored) in enumerate(best_files(query, searcher, ranking), 1)
    ]
    return Results(hits, query, notes, results_html)


def best_files(
    query: Query, searcher: Searcher, ranking: Ranking
) -> list[tuple[Evidence, StoredPicture]]:
    """Each real file or page once, but for the examples themselves. A video has its best frame."""
    wanted = [entry for entry in ranking.values() if entry.verified or not query.options.confident]
    wanted.sort(key=lambda entry: -entry.total)
    real, seen = cache(os.path.realpath), set[tuple[bytes, int | None, bytes]]()

    def is_new(held: Holding) -> bool:
        file = held.path if held.state == "added" else resolved(held.path, real)
        examples = (one for one in query.examples if one.file == file)
        if any(isinstance(one, Footage) or held.is_at(one.picture.page) for one in examples):
            return False
        count = len(seen)
        seen.add((file, None if held.span else held.page, held.digest))
        return len(seen) > count

    def stands(entry: Evidence, stored: StoredPicture) -> bool:
        """A Live Photo is one hit: its still, unless its video alone is verified."""
        stills = stored.store.holdings.stills_beside(stored.held)
        theirs = (ranking.get(entry.picture - stored.held.picture + one.picture) for one in stills)
        if any(other and (other.verified or not entry.verified) for other in theirs):
            return False
        return [is_new(held) for held in (*stills, stored.held)][-1]

    files = (found for found in _files(searcher, wanted) if stands(*found))
    return list(islice(files, query.options.top))


def _files(searcher: Searcher, ranked: list[Evidence]) -> Iterator[tuple[Evidence, StoredPicture]]:
    start = 0
    while start < len(ranked):
        stop = min(start + BATCH, len(ranked))
        while stop < len(ranked) and ranked[stop].total == ranked[stop - 1].total:
            stop += 1
        entries = {entry.picture: entry for entry in ranked[start:stop]}
        yield from _in_order(
            [(entries[one], stored) for one, stored in searcher.stored([*entries])]
        )
        start = stop


def _spans(best: Evidence, stored: StoredPicture, ranking: Ranking) -> list[list[float]] | None:
    """Those of a video's best frame, and of every one that is verified."""
    if not stored.held.span:
        return None
    frames, shift = stored.store.holdings.at(stored.held.path), best.picture - stored.held.picture
    entries = ((frame.span, ranking.get(frame.picture + shift)) for frame in frames)
    return joined([span for span, one in entries if span and one and (one.verified or one is best)])


def _in_order(found: list[tuple[Evidence, StoredPicture]]) -> list[tuple[Evidence, StoredPicture]]:
    """By score, then those that are as they were indexed, then by path."""
    copies = Counter(entry.picture for entry, _ in found)

    def key(row: tuple[Evidence, StoredPicture]) -> tuple[float, bool, bytes, int]:
        entry, held = row[0], row[1].held
        lost = copies[entry.picture] > 1 and not held.is_reachable()
        return -entry.total, lost, held.path, held.page or 0

    return sorted(found, key=key)


def make_hit(
    query: Query,
    entry: Evidence,
    held: Holding,
    picture: StoredPicture | Bytes,
    rank: int,
    spans: list[list[float]] | None = None,
) -> Hit:
    size = (held.width, held.height)
    example = entry.reading if isinstance(entry.reading, Example) else None
    status = picture.store.status(held) if isinstance(picture, StoredPicture) else "present"
    return Hit(
        query=query.label,
        rank=rank,
        path=os.fsdecode(held.path),
        score=round(score_of(entry.total), 6),
        confident=entry.verified,
        sources=sorted(entry.sources),
        matches=_matches(entry, size),
        mode=query.mode,
        example=example.label if example else None,
        id=held.picture,
        **shown_place(held.page),
        spans=spans,
        width=held.width,
        height=held.height,
        offline=status == "offline",
        status=status,
        **held.captured(),
    ).drawn_from(Origin(query, example, picture, hit_html))


def _matches(entry: Evidence, size: tuple[int, int]) -> list[Match]:
    """The best find has the picture's evidence, and the others less by what they lack."""
    finds, reading = entry.finds(), entry.reading
    outward = reading.outward if isinstance(reading, Example) else np.eye(3, dtype=np.float32)
    matches = []
    for find in finds:
        verified = entry.verified and find.verified
        unverified = entry.terms.get("verified", 0) if not verified else 0
        evidence = entry.total - max(finds[0].score - find.score, 0) - unverified
        scored = replace(find, score=score_of(evidence), verified=verified)
        matches.append(_match(scored, outward, size))
    return matches


def _match(find: Find, ours: Floats, size: tuple[int, int]) -> Match:
    """`ours` leads from the query's working pixels to its original's."""
    theirs = from_working(size)
    transform = (
        theirs @ np.vstack([find.transform, [0, 0, 1]]) @ np.linalg.inv(ours.astype(np.float64))
    )[:2]
    (a, b, _), (c, d, _) = transform.tolist()
    hand = -1 if a * d < b * c else 1
    angle = math.degrees(math.atan2(hand * c - b, hand * a + d))
    pose = {
        "scale": float(f"{abs(a * d - b * c) ** 0.5:.4g}"),
        "angle": round(angle, 1),
        "mirrored": hand < 0,
    }
    pairs, contours = (_thinned(rows) for rows in (find.pairs, find.contours))
    points = np.hstack([transformed(pairs[:, 0], ours), transformed(pairs[:, 1], theirs)])
    low, high = np.rint(transformed(find.box.reshape(2, 2), theirs)).astype(int)
    low = low.clip(0, np.array(size) - 1)
    (x0, y0), (x1, y1) = low.tolist(), high.clip(low + 1, size).tolist()
    return Match(
        box=(x0, y0, x1, y1),
        score=round(find.score, 6),
        confident=find.verified,
        coverage=round(find.coverage, 3),
        transform=transform.round(5).tolist(),
        pose=pose,
        points=points.astype(np.float64).round(1).tolist(),
        contours=transformed(contours, theirs).reshape(-1, 4).astype(np.float64).round(1).tolist(),
    )


def _thinned(rows: Floats) -> Floats:
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), MOST_POINTS)).round().astype(int)]
