"""From the links between frames to those between whole videos, and what those share."""

import json
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from graphs.arrays import Bytes
from graphs.footage import RATE, SIDE, Span, Stretch, Tracks, joined
from graphs.geometry import inverse
from index.store.holdings import Holding
from index.store.links import Link, Pair
from index.store.store import Store

EDIT_SHARE = 0.5  # of the shorter video: less, such as a title sequence, makes it no edit
MOST_FAILURES = 30  # links in a row that lead to no stretch, after which two videos share no more


class WholeVideos:
    """Each video as one picture: its first frame. A Live Photo's is left to its still."""

    def __init__(self, store: Store) -> None:
        self._store, self._by_digest = store, store.videos.frames()
        self.frames = {one.picture: one for some in self._by_digest.values() for one in some}
        self._shared = defaultdict[int, dict[int, list[Span]]](dict)
        self._track = lru_cache(8)(self._read_track)

    def whole(self, picture: int) -> int:
        frame = self.frames.get(picture)
        return self._by_digest[frame.digest][0].picture if frame else picture

    def only_whole(self, holdings: Iterable[Holding]) -> list[Holding]:
        whole = (held for held in holdings if self.whole(held.picture) == held.picture)
        return [held for held in whole if not self._store.holdings.stills_beside(held)]

    def spans(self, picture: int, others: Iterable[int]) -> list[list[float]] | None:
        """What a video shares with any of these, once it is `linked`. None for a picture."""
        if picture not in self.frames:
            return None
        shared = self._shared[picture] | {picture: [(0.0, self._duration(picture))]}
        return joined([span for other in others for span in shared.get(other, ())])

    def linked(self, links: Iterable[Link]) -> dict[Pair, Link]:
        """A video shows many things, so like a collage it goes with only one picture or scene."""
        by_pair = defaultdict[Pair, list[Link]](list)
        for link in links:
            a, b = sorted(map(self.whole, (link.a, link.b)))
            by_pair[a, b].append(link)
        return {(a, b): self._link(a, b, some) for (a, b), some in by_pair.items() if a != b}

    def _link(self, a: int, b: int, links: list[Link]) -> Link:
        if a not in self.frames and b not in self.frames:
            return links[0]
        links.sort(key=lambda link: (link.kind, -link.score))
        link = Link(a, b, "scene", links[0].score, "a in b" if b in self.frames else "b in a")
        if a not in self.frames or b not in self.frames:
            ends = sorted((links[0].a, links[0].b), key=self.whole)
            return link._replace(a_shown=links[0].shown(ends[0]), b_shown=links[0].shown(ends[1]))
        stretches, shares = self._stretches(a, links), []
        sides = [one.ours for one in stretches], [one.theirs for one in stretches]
        for one, other, side in zip((a, b), (b, a), sides, strict=True):
            end = self._duration(one)
            spans = [(start, min(stop, end)) for start, stop in side]
            self._shared[one][other] = spans
            shares.append(round(sum(stop - start for start, stop in joined(spans)) / end, 3))
        link = link._replace(a_shown=shares[0], b_shown=shares[1])
        return link._replace(kind="edit", bond="plain") if max(shares) >= EDIT_SHARE else link

    def _stretches(self, video: int, links: list[Link]) -> list[Stretch]:
        found, failures = list[Stretch](), 0
        for link in (link for link in links if link.transform):
            ours, theirs = self.frames[link.a], self.frames[link.b]
            transform = np.array(json.loads(link.transform or ""), np.float32)
            if self.whole(link.a) != video:
                ours, theirs, transform = theirs, ours, inverse(transform)
            spans = (ours.start, ours.stop), (theirs.start, theirs.stop)
            if any(_holds(one.ours, spans[0]) and _holds(one.theirs, spans[1]) for one in found):
                continue
            transform *= np.divide([ours.width, ours.height, 1], [[theirs.width], [theirs.height]])
            tracks = Tracks(self._track(ours.digest), self._track(theirs.digest), transform)
            stretch = tracks.shared_about(*spans)
            found += (new := [stretch] if stretch and stretch not in found else [])
            if (failures := 0 if new else failures + 1) > MOST_FAILURES:
                break
        return found

    def _duration(self, picture: int) -> float:
        return max(frame.stop for frame in self._by_digest[self.frames[picture].digest])

    def _read_track(self, digest: bytes) -> Bytes:
        """What could not be read is black."""
        whole = bytearray()
        for start, data in sorted(self._store.videos.tracks(digest).items()):
            whole += bytes(max(start * RATE * SIDE**2 - len(whole), 0)) + data
        return np.frombuffer(whole, np.uint8).reshape(-1, SIDE, SIDE)


def _holds(span: Span, other: Span) -> bool:
    return span[0] <= sum(other) / 2 <= span[1]
