"""Walking the links: a picture's relations, and the way from one picture to another."""

import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from index.kinds import Kind
from index.store.holdings import Holding
from index.store.links import Link
from index.store.store import Store
from retrieval.motifs.listing import list_motifs, share_of


class Step(NamedTuple):
    """How a picture was reached. Its kind and score are the weakest on the way."""

    hops: int
    kind: Kind
    score: float
    previous: int
    link: Link | None = None  # the last; None between duplicates

    @property
    def sort_key(self) -> tuple[Kind, float]:
        return self.kind, -self.score


class Walk:
    """A breadth-first search of the links from one picture, and from its duplicates with it."""

    def __init__(self, store: Store, held: Holding) -> None:
        """A video is walked from all of its frames."""
        self._store, self._start, self._hops = store, (start := held.picture), 0
        frames = store.pictures.pages(held.digest).values() if held.span else ()
        same = list(dict.fromkeys([start, *store.verdicts.duplicates(start), *frames]))
        self.reached = dict.fromkeys(same, Step(1, "duplicate", 1.0, start))
        self.frontier = same

    def advance(self) -> None:
        """Go one hop further, but never through a collage, whose parts are unrelated."""
        self._hops += 1
        frontier, found = set(self.frontier), dict[int, Step]()
        links = self._store.links.around(self.frontier)
        if self._hops > 1:
            frontier -= {link.collage for link in links}
        for link in links:
            for one in frontier & {link.a, link.b}:
                if (other := link.other(one)) not in self.reached:
                    last = self.reached[one]
                    kind: Kind = max(last.kind, link.kind, "edit")
                    step = Step(self._hops, kind, min(last.score, link.score), one, link)
                    found[other] = min(found.get(other, step), step, key=lambda way: way.sort_key)
        self.reached |= found
        self.frontier = list(found)

    def way_back(self, picture: int) -> Iterator[tuple[int, Step]]:
        """The pictures and steps from this picture back to the start, which is left out."""
        while picture != self._start:
            yield picture, (step := self.reached[picture])
            picture = step.previous


def related(store: Store, start: Holding, hops: int) -> list[dict[str, Any]]:
    """A row for each picture within `hops` links: fewest hops first, then the strongest.

    The pictures that only share a motif with it come last.
    """
    walk = Walk(store, start)
    for _ in range(hops):
        if walk.frontier:
            walk.advance()
    held = store.holdings.of(list(walk.reached))
    names = {one.picture: one for one in reversed(held)} | {start.picture: start}
    rows: list[dict[str, Any]] = []
    for one in held:
        step = walk.reached[one.picture]
        if (one.page != start.page and not one.span) or not _is_same_file(one, start):
            via = os.fsdecode(names[step.previous].path) if step.hops > 1 else None
            rows.append(
                _row(store, one, step.link)
                | _step_columns(step)
                | {"via": via, "motif": None, "box": None}
            )
    rows.sort(key=lambda row: (row["hops"], row["kind"], -row["score"]))
    firsts = {(row["path"], row["page"]): row for row in reversed(rows)}  # a video is one row
    rows = [row for row in rows if firsts[row["path"], row["page"]] is row]
    return rows + [row for row in _sharing_motifs(store, start) if row["id"] not in walk.reached]


def _sharing_motifs(store: Store, start: Holding) -> Iterator[dict[str, Any]]:
    """A row for each other find of each motif that a picture has."""
    for motif in list_motifs(store, around=[start.picture]):
        ours = next(find for find in motif.finds if find["id"] == start.picture)
        for find in motif.finds:
            step = {"kind": "motif", "hops": 1, "via": None, "motif": motif.number}
            yield find | step | {"shows": share_of(ours), "shown": share_of(find)}


def route(store: Store, start: Holding, end: Holding) -> list[dict[str, Any]]:
    """A shortest route, searched from both ends. Each row says how it joins the one before."""
    ours, theirs = Walk(store, start), Walk(store, end)
    ends = {*ours.reached, *theirs.reached}
    met = ours.reached.keys() & theirs.reached
    while not met and ours.frontier and theirs.frontier:
        walk, other = (
            (ours, theirs) if len(ours.frontier) <= len(theirs.frontier) else (theirs, ours)
        )
        walk.advance()
        if met := {picture for picture in walk.frontier if picture in other.reached}:
            met -= {link.collage for link in store.links.around(list(met))} - ends
    if not met:
        return []

    def sort_key(picture: int) -> tuple[int, float]:
        steps = [step for walk in (ours, theirs) for _, step in walk.way_back(picture)]
        return len(steps), -min((step.score for step in steps), default=1)

    middle = min(sorted(met), key=sort_key)
    chain = [(picture, step.link) for picture, step in ours.way_back(middle)][::-1]
    chain += [(step.previous, step.link) for _, step in theirs.way_back(middle)]
    held = {one.picture: one for one in reversed(store.holdings.of([one for one, _ in chain]))}
    files = [(held[picture], link) for picture, link in chain[:-1]]
    if chain or end != start:
        files.append((end, chain[-1][1] if chain else None))
    first = _row(store, start, None) | dict.fromkeys(("kind", "score", "shows", "shown"))
    return [first] + [
        _row(store, one, link)
        | {"kind": link.kind if link else "duplicate", "score": link.score if link else 1.0}
        for one, link in files
    ]


def _is_same_file(one: Holding, other: Holding) -> bool:
    files = one.digest == other.digest and "added" not in (one.state, other.state)
    return one.path == other.path or (
        files and os.path.realpath(one.path) == os.path.realpath(other.path)
    )


def _step_columns(step: Step) -> dict[str, Any]:
    return {"kind": step.kind, "score": step.score, "hops": step.hops}


def _row(store: Store, held: Holding, link: Link | None) -> dict[str, Any]:
    """A picture's row. `shows` is the share of the previous one in it; `shown` is the reverse."""
    return held.row() | {
        "status": store.status(held),
        "shows": link.shown(link.other(held.picture)) if link else 1.0,
        "shown": link.shown(held.picture) if link else 1.0,
    }
