"""Which files are duplicates: confirmed in full, from the originals, against the one to keep."""

import math
import os
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass
from operator import ge
from typing import Any

import numpy as np

from graphs.arrays import Floats, best_first
from index.decoding.originals import frames_gap, read_facts
from index.errors import PictureError
from index.facts import FINGERPRINT_SIDE, Facts
from index.ingest.batches import store_each
from index.parallel import in_order
from index.progress import Progress, counting
from index.store.holdings import Holding
from index.store.pictures import BATCH
from index.store.store import Store

RIVALS = 3  # kept files, nearest by fingerprint, that a file is compared with
FARTHEST = 20.0  # grey levels between two fingerprints, as a root mean square


@dataclass(frozen=True, slots=True)
class Content:
    """The files that have the same bytes, the best first."""

    digest: bytes
    files: list[Holding]  # of each, its first page

    @property
    def path(self) -> str:
        return os.fsdecode(self.files[0].path)

    def is_unchanged(self) -> bool:
        return self.files[0].presence() == "present"


Question = tuple[Content, Content]  # has the first all that the second shows?


class Duplicates:
    """`candidates` are sets of pictures that may be one frame."""

    def __init__(self, store: Store, candidates: list[list[Holding]]) -> None:
        self._store, self._candidates = store, list(map(_contents, candidates))
        rivalled = (one for contents in self._candidates if len(contents) > 1 for one in contents)
        self._rivalled = list({one.digest: one for one in rivalled}.values())
        self._facts = {
            one.digest: facts
            for one in self._rivalled
            if (facts := store.verdicts.facts(one.digest))
        }
        self._unreadable: set[tuple[bytes, bytes]] = set()

    def sets(self) -> tuple[list[list[Content]], int]:
        """Each content to keep, then its duplicates; and how many are not settled yet."""
        sets, questions = self._sorted(hopeful=False)
        return sets, len(self._rivalled) - len(self._facts) + len(
            {spare.digest for _, spare in questions}
        )

    def confirm(self, pool: Executor, progress: Progress) -> None:
        """Read what is not remembered. Most sets hold only copies, so all first meet their best."""
        unread = [one for one in self._rivalled if one.digest not in self._facts]
        store_each(
            self._store,
            in_order(pool, _read_facts, unread),
            self._note_facts,
            counting(progress, "Reading", len(unread)),
        )
        questions = self._sorted(hopeful=True)[1] or self._sorted(hopeful=False)[1]
        while questions:
            answers = zip(questions, in_order(pool, self._answer, questions), strict=True)
            store_each(
                self._store,
                answers,
                self._note_answer,
                counting(progress, "Comparing", len(questions)),
            )
            questions = self._sorted(hopeful=False)[1]

    def is_as_good(self, one: Content, other: Content) -> bool:
        """Of two duplicates: in pixels, compression and depth, and in knowing when and where."""

        def virtues(content: Content) -> list[float]:
            facts, first = self._facts[content.digest], content.files[0]
            known = first.taken is not None, first.latitude is not None
            return [-facts.loss, facts.deep, *known, *self._store.pictures.pixels(content.digest)]

        return all(map(ge, virtues(one), virtues(other)))

    def _note_facts(self, read: tuple[Content, Facts | None]) -> None:
        content, facts = read
        if facts:
            self._facts[content.digest] = facts
            self._store.verdicts.put_facts(content.digest, facts)

    def _note_answer(self, answered: tuple[Question, float | None]) -> None:
        (kept, spare), gap = answered
        if gap is None:
            self._unreadable.add((kept.digest, spare.digest))
        else:
            self._store.verdicts.put(kept.digest, spare.digest, gap)

    def _sorted(self, hopeful: bool) -> tuple[list[list[Content]], list[Question]]:
        """By the verdicts so far. A question that is still open is taken as yes if `hopeful`."""
        sets, questions = [], []
        for contents in self._candidates:
            sets += [[one] for one in contents if one.digest not in self._facts]
            known = sorted((one for one in contents if one.digest in self._facts), key=self._merit)
            prints = [np.frombuffer(self._facts[one.digest].fingerprint, np.uint8) for one in known]
            kept: dict[int, list[Content]] = {}
            for i, rivals in enumerate(_rivals(np.array(prints, np.float32), kept)):
                gaps = {j: self._gap(known[j], known[i]) for j in rivals[: 1 if hopeful else None]}
                questions += [(known[j], known[i]) for j, gap in gaps.items() if gap is None]
                unknown = 0 if hopeful else math.inf
                settled = {j: unknown if gap is None else gap for j, gap in gaps.items()}
                # A small copy may pass for several versions. It goes with the nearest.
                keeper = min(
                    filter(lambda j: settled[j] < math.inf, settled),
                    key=settled.__getitem__,
                    default=i,
                )
                kept.setdefault(keeper, []).append(known[i])
            sets += kept.values()
        return sets, questions

    def _merit(self, content: Content) -> tuple[Any, ...]:
        """Most pixels, then least compressed, then with its metadata."""
        first, facts = content.files[0], self._facts[content.digest]
        pixels, size = sum(self._store.pictures.pixels(content.digest)), first.size or 0
        return (
            -pixels,
            facts.loss,
            -facts.deep,
            -facts.profiled,
            -facts.metadata,
            -size,
            _age(first),
        )

    def _gap(self, kept: Content, spare: Content) -> float | None:
        ours, theirs = self._facts[kept.digest], self._facts[spare.digest]
        if (
            not ours.frames
            or ours.frames != theirs.frames
            or (kept.digest, spare.digest) in self._unreadable
        ):
            return math.inf
        return self._store.verdicts.gap(kept.digest, spare.digest)

    def _answer(self, question: Question) -> float | None:
        kept, spare = question
        ours, theirs = self._facts[kept.digest], self._facts[spare.digest]
        with suppress(PictureError):
            gap = frames_gap(kept.path, ours, spare.path, theirs)
            return gap if kept.is_unchanged() and spare.is_unchanged() else None
        return None


def _read_facts(content: Content) -> tuple[Content, Facts | None]:
    with suppress(PictureError):
        facts = read_facts(content.path)
        return content, facts if content.is_unchanged() else None
    return content, None


def _contents(held: list[Holding]) -> list[Content]:
    """Links and hard links to one file are one file: deleting the rest could lose it."""
    files: dict[tuple[int, int] | bytes, Holding] = {}
    for one in sorted(held, key=_age):
        with suppress(OSError):
            if one.presence() == "present":
                status = os.stat(one.path)  # some file systems give every file the number 0
                files.setdefault(
                    (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(one.path),
                    one,
                )
    by_digest: dict[bytes, list[Holding]] = {}
    for one in files.values():
        by_digest.setdefault(one.digest, []).append(one)
    return [Content(digest, copies) for digest, copies in by_digest.items()]


def _age(held: Holding) -> tuple[Any, ...]:
    """A file before a link to it, and an original before its copies."""
    return os.path.islink(held.path), held.modified or 0, len(held.path), held.path, held.page or 0


def _rivals(prints: Floats, kept: Iterable[int]) -> Iterator[list[int]]:
    """For each fingerprint in turn, the nearest of those that are in `kept` by then."""
    prints = prints - prints.mean(axis=0) if len(prints) else prints
    powers = np.square(prints).sum(axis=-1)
    for start in range(0, len(prints), BATCH):
        stop = start + BATCH
        block = powers[start:stop, None] + powers[:stop] - 2 * prints[start:stop] @ prints[:stop].T
        for gaps in block:
            rivals = np.fromiter(kept, np.int64)
            rivals = rivals[gaps[rivals] <= (FARTHEST * FINGERPRINT_SIDE) ** 2]
            yield rivals[best_first(-gaps[rivals], RIVALS)].tolist()
