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
from index.surroundings import FileSet, is_in_library
from retrieval.links.containment import Containment, FilePair

NEAREST_KEPT = 3  # kept files, nearest by fingerprint, that a file is compared with
FARTHEST = 20.0  # grey levels between two fingerprints, as a root mean square


class Duplicates:
    """Finds the duplicates within `candidates`: sets of pictures that may be the same frame."""

    def __init__(self, containment: Containment, candidates: list[list[Holding]]) -> None:
        self._containment, self._candidates = containment, list(map(_distinct_files, candidates))
        self._to_compare = [
            file
            for files in self._candidates
            if len({file.digest for file in files}) > 1
            for file in files
        ]

    def sets(self) -> tuple[list[list[Holding]], int]:
        """The sets, each with the file to keep first; and how many files are still undecided."""
        sets, pending = self._sorted(optimistic=False)
        unread = (file for file in self._to_compare if not self._containment.facts(file))
        return sets, len({file.digest for file in (*unread, *(copy for _, copy in pending))})

    def confirm(self, pool: Executor, progress: Progress) -> None:
        """Read and compare the originals until every file is decided.

        Most sets hold only copies, so each file is first compared with just its likeliest source.
        """
        self._containment.read(self._to_compare, pool, progress)
        self._containment.compare(self._sorted(optimistic=True)[1], pool, progress)
        while pending := self._sorted(optimistic=False)[1]:
            self._containment.compare(pending, pool, progress)

    def _sorted(self, optimistic: bool) -> tuple[list[list[Holding]], list[FilePair]]:
        """The sets according to the verdicts so far, and the pairs that are still to be compared.

        If `optimistic`, a file is assumed to be contained where its pair has no verdict yet.
        """
        sets, pending, containment = list[list[Holding]](), list[FilePair](), self._containment
        for files in map(self._sources_first, self._candidates):
            kept: dict[int, list[Holding]] = {}
            for i, nearby in enumerate(self._possible_containers(files, kept)):
                file = files[i]
                lacking = {j: containment.lacking(files[j], file) for j in nearby}
                unknown = [j for j in nearby if lacking[j] is None][: 1 if optimistic else None]
                pending += [(files[j], file) for j in unknown]
                containers = [
                    j for j in nearby if lacking[j] == [] or (optimistic and j in unknown)
                ]
                if not containers or is_in_library(file.path):
                    kept[i] = [file]
                else:  # a small copy may pass for several versions, and goes with the nearest
                    kept[
                        min(containers, key=lambda j: containment.gap(files[j], file) or 0)
                    ].append(file)
            sets += kept.values()
        return sets, pending

    def _sources_first(self, files: list[Holding]) -> list[Holding]:
        """The files, likeliest sources first. A file is tested only for containing later ones."""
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

    def _possible_containers(
        self, files: list[Holding], kept: dict[int, Any]
    ) -> Iterator[list[int]]:
        """For each file in turn, the indices of the files kept so far that may contain it.

        Those are the ones with the same bytes, and the nearest by fingerprint.
        """
        facts = [self._containment.facts(file) for file in files]
        read = np.array([one is not None for one in facts])
        fingerprints = np.zeros((len(files), FINGERPRINT_SIDE**2 if read.any() else 0), np.float32)
        for row, one in zip(fingerprints, facts, strict=True):
            row[:] = np.frombuffer(one.fingerprint, np.uint8) if one else 0
        same_bytes = defaultdict[bytes, list[int]](list)
        for i, gaps in enumerate(_gaps_to_earlier(fingerprints)):
            others = np.fromiter(kept, np.int64)
            others = others[read[others] & (gaps[others] <= (FARTHEST * FINGERPRINT_SIDE) ** 2)]
            nearest = others[best_first(-gaps[others], NEAREST_KEPT)].tolist() if read[i] else []
            yield list(dict.fromkeys([*same_bytes[files[i].digest], *nearest]))
            if i in kept:
                same_bytes[files[i].digest].append(i)


def _gaps_to_earlier(fingerprints: Floats) -> Iterator[Floats]:
    fingerprints = fingerprints - fingerprints.mean(axis=0) if len(fingerprints) else fingerprints
    powers = np.square(fingerprints).sum(axis=-1)
    for start in range(0, len(fingerprints), BATCH):
        stop = start + BATCH
        yield from (
            powers[start:stop, None]
            + powers[:stop]
            - 2 * fingerprints[start:stop] @ fingerprints[:stop].T
        )


def _distinct_files(held: list[Holding]) -> list[Holding]:
    """Each real file once, as its first page and one path: deleting a second path could lose it."""
    seen, files = FileSet(), []
    for one in sorted(held, key=_age):
        with suppress(OSError):
            if one.presence() == "present" and seen.add(one.path):
                files.append(one)
    return files


def _age(held: Holding) -> tuple[Any, ...]:
    """A sort key that puts a file before a symlink to it, and an original before its copies."""
    return os.path.islink(held.path), held.modified or 0, len(held.path), held.path, held.page or 0
