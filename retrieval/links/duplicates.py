"""Sorting files that look alike into sets: a file to keep, and those that it contains."""

import os
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import suppress
from typing import Any

import numpy as np

from graphs.arrays import Floats, best_first
from index.facts import FINGERPRINT_SIDE
from index.progress import Progress
from index.store.holdings import Holding
from index.store.pictures import BATCH
from index.surroundings import Sightings, is_in_library
from retrieval.links.containment import Containment, Question

RIVALS = 3  # kept files, nearest by fingerprint, that a file is compared with
FARTHEST = 20.0  # grey levels between two fingerprints, as a root mean square


class Duplicates:
    """`candidates` are sets of pictures that may be one frame."""

    def __init__(self, containment: Containment, candidates: list[list[Holding]]) -> None:
        self._containment, self._candidates = containment, list(map(_files, candidates))
        self._rivalled = [
            file
            for files in self._candidates
            if len({file.digest for file in files}) > 1
            for file in files
        ]

    def sets(self) -> tuple[list[list[Holding]], int]:
        """Each file to keep, then those that it contains; and how many are not settled yet."""
        sets, questions = self._sorted(hopeful=False)
        unread = (file for file in self._rivalled if not self._containment.facts(file))
        return sets, len({file.digest for file in (*unread, *(copy for _, copy in questions))})

    def confirm(self, pool: Executor, progress: Progress) -> None:
        """Most sets hold only copies, so all first meet their likeliest source."""
        self._containment.read(self._rivalled, pool, progress)
        self._containment.compare(self._sorted(hopeful=True)[1], pool, progress)
        while questions := self._sorted(hopeful=False)[1]:
            self._containment.compare(questions, pool, progress)

    def _sorted(self, hopeful: bool) -> tuple[list[list[Holding]], list[Question]]:
        """By the verdicts so far. A question that is still open is taken as yes if `hopeful`."""
        sets, questions, containment = list[list[Holding]](), list[Question](), self._containment
        for files in map(self._sources_first, self._candidates):
            kept: dict[int, list[Holding]] = {}
            for i, rivals in enumerate(self._rivals(files, kept)):
                file = files[i]
                lacking = {j: containment.lacking(files[j], file) for j in rivals}
                unknown = [j for j in rivals if lacking[j] is None][: 1 if hopeful else None]
                questions += [(files[j], file) for j in unknown]
                holders = [j for j in rivals if lacking[j] == [] or (hopeful and j in unknown)]
                if not holders or is_in_library(file.path):
                    kept[i] = [file]
                else:  # a small copy may pass for several versions, and goes with the nearest
                    kept[min(holders, key=lambda j: containment.gap(files[j], file) or 0)].append(
                        file
                    )
            sets += kept.values()
        return sets, questions

    def _sources_first(self, files: list[Holding]) -> list[Holding]:
        """Only a file that comes earlier is asked whether it contains another."""
        containment, present = self._containment, {file.digest for file in files}

        def order(file: Holding) -> tuple[Any, ...]:
            facts = containment.facts(file)
            return (
                len(containment.sources(file) & present),
                -file.width * file.height,
                -len(facts.parts if facts else ()),
                -len(containment.companions(file.path)),
                not is_in_library(file.path),
                -(file.size or 0),
                _age(file),
            )

        return sorted(files, key=order)

    def _rivals(self, files: list[Holding], kept: dict[int, Any]) -> Iterator[list[int]]:
        """For each file in turn, of those that are `kept` by then: its twins and its nearest."""
        facts = [self._containment.facts(file) for file in files]
        read = np.array([one is not None for one in facts])
        prints = np.zeros((len(files), FINGERPRINT_SIDE**2 if read.any() else 0), np.float32)
        for row, one in zip(prints, facts, strict=True):
            row[:] = np.frombuffer(one.fingerprint, np.uint8) if one else 0
        twins = defaultdict[bytes, list[int]](list)
        for i, gaps in enumerate(_gaps_to_earlier(prints)):
            others = np.fromiter(kept, np.int64)
            others = others[read[others] & (gaps[others] <= (FARTHEST * FINGERPRINT_SIDE) ** 2)]
            nearest = others[best_first(-gaps[others], RIVALS)].tolist() if read[i] else []
            yield list(dict.fromkeys([*twins[files[i].digest], *nearest]))
            if i in kept:
                twins[files[i].digest].append(i)


def _gaps_to_earlier(prints: Floats) -> Iterator[Floats]:
    prints = prints - prints.mean(axis=0) if len(prints) else prints
    powers = np.square(prints).sum(axis=-1)
    for start in range(0, len(prints), BATCH):
        stop = start + BATCH
        yield from (
            powers[start:stop, None] + powers[:stop] - 2 * prints[start:stop] @ prints[:stop].T
        )


def _files(held: list[Holding]) -> list[Holding]:
    """Each file once, by its first page and one of its paths: deleting another could lose it."""
    sightings, files = Sightings(), []
    for one in sorted(held, key=_age):
        with suppress(OSError):
            if one.presence() == "present" and sightings.add(one.path):
                files.append(one)
    return files


def _age(held: Holding) -> tuple[Any, ...]:
    """A file before a link to it, and an original before its copies."""
    return os.path.islink(held.path), held.modified or 0, len(held.path), held.path, held.page or 0
