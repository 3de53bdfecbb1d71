"""From scored pictures to hits: one for each file that holds them, in the originals' pixels."""

import heapq
import math
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import islice

import numpy as np

from graphs.arrays import Floats
from graphs.matches import Find
from graphs.polylines import transformed
from graphs.pyramid import working_size
from index.corpus import Corpus
from index.scan import is_inside, is_online, spellings
from index.store import BATCH, Holding, Store
from retrieval.query import Query, to_original
from retrieval.results import Hit, Match, Origin

MOST_POINTS = 100  # pairs and contours reported for one match


@dataclass(slots=True)
class Scored:
    """One picture's standing. Its finds are worked out only if it becomes a hit."""

    picture: int
    score: float
    sources: set[str]
    verified: bool = False
    finds: Callable[[], list[Find]] = field(default=list)


def rescored(entry: Scored, score: float) -> Scored:
    """With a new score, which its best find shares."""

    def finds() -> list[Find]:
        return [find if i else replace(find, score=score) for i, find in enumerate(entry.finds())]

    return replace(entry, score=score, finds=finds)


def best_of(scored: Iterable[Scored], count: int) -> list[Scored]:
    """A bounded part of a scan's results, since each holds its graph. A shortlist fits."""
    return heapq.nlargest(max(count, 500), scored, key=lambda entry: entry.score)


def rank(query: Query, corpus: Corpus, scored: list[Scored]) -> list[Hit]:
    wanted = [entry for entry in scored if entry.verified or not query.options.confident]
    wanted.sort(key=lambda entry: -entry.score)
    files = islice(_files(query, corpus, wanted), query.options.top)
    return [
        make_hit(entry, Origin(query, held, store), rank, is_offline(held))
        for rank, (entry, store, held) in enumerate(files, 1)
    ]


def is_offline(held: Holding) -> bool:
    return held.state == "indexed" and not is_online(os.path.dirname(held.path))


def _files(
    query: Query, corpus: Corpus, scored: list[Scored]
) -> Iterator[tuple[Scored, Store, Holding]]:
    """Each real file but the query's once: by score, then the online ones, then by path."""
    folders = query.options.folders
    scope = None if folders is None else [path for folder in folders for path in spellings(folder)]
    real = cache(os.path.realpath)
    seen, start = set(), 0
    while start < len(scored):
        stop = min(start + BATCH, len(scored))
        while stop < len(scored) and scored[stop].score == scored[stop - 1].score:
            stop += 1
        entries = {entry.picture: entry for entry in scored[start:stop]}
        found = [
            (entries[picture], store, held)
            for picture, store, held in corpus.holdings(list(entries))
        ]
        copies = Counter(entry.picture for entry, _, _ in found)
        for entry, store, held in sorted(
            found,
            key=lambda row: (
                -row[0].score,
                copies[row[0].picture] > 1 and is_offline(row[2]),
                row[2].path,
                row[2].page or 0,
            ),
        ):
            if scope is not None and not any(is_inside(held.path, folder) for folder in scope):
                continue
            file = held.path if held.state == "added" else _resolved(held.path, real)
            if file != query.file and (file, held.page, held.digest) not in seen:
                seen.add((file, held.page, held.digest))
                yield entry, store, held
        start = stop


def _resolved(path: bytes, real: Callable[[bytes], bytes]) -> bytes:
    folder, name = os.path.split(path)
    return real(path) if os.path.islink(path) else os.path.join(real(folder), name)


def make_hit(entry: Scored, origin: Origin, rank: int, offline: bool) -> Hit:
    query, held = origin.query, origin.held
    size = (held.width, held.height)
    matches = []
    for find in entry.finds():
        ours = to_original(query.picture.box, query.picture.rgb.shape[1::-1])
        matches.append(_match(find, ours, to_original((0, 0, *size), working_size(*size)), size))
    return Hit(
        query=query.label,
        rank=rank,
        path=os.fsdecode(held.path),
        score=round(entry.score, 6),
        confident=entry.verified,
        sources=sorted(entry.sources),
        matches=matches,
        mode=query.mode,
        id=held.picture,
        page=held.page,
        width=held.width,
        height=held.height,
        offline=offline,
        origin=origin,
    )


def _match(find: Find, ours: Floats, theirs: Floats, size: tuple[int, int]) -> Match:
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
        transform=transform.round(5).tolist(),
        pose=pose,
        points=points.astype(np.float64).round(1).tolist(),
        contours=transformed(contours, theirs).reshape(-1, 4).astype(np.float64).round(1).tolist(),
    )


def _thinned(rows: Floats) -> Floats:
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), MOST_POINTS)).round().astype(int)]
