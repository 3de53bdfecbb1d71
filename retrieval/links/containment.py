"""Whether one file contains another, so that deleting that other would lose nothing."""

import math
import os
from collections.abc import Iterable
from concurrent.futures import Executor
from contextlib import suppress
from functools import cache

from index.errors import PictureError
from index.facts import Facts
from index.ingest.batches import store_each
from index.ingest.digests import Digests
from index.parallel import in_order
from index.progress import Progress, counting
from index.store.holdings import Holding
from index.store.store import Store
from index.surroundings import Companions

OWN_PICTURE, BETTER_PICTURE = "a picture of its own", "the source picture"
UNREAD = "data that cannot be read"

FilePair = tuple[Holding, Holding]  # two files, each as its first page


class Containment:
    """Tests containment from stored verdicts. `read` and `compare` add more from the originals."""

    def __init__(self, store: Store) -> None:
        self._store, self._companions, self.digests = store, Companions(), Digests(store)
        self._facts, self._gaps = cache(store.verdicts.facts), cache(store.verdicts.gaps)
        self.companions = cache(self._companions_of)
        self._unreadable: set[bytes] = set()

    def lacking(self, container: Holding, file: Holding) -> list[str] | None:
        """What `file` has that `container` lacks, in words. Empty if `file` is contained.

        None until both have been read and compared.
        """
        if (gap := self.gap(container, file)) is None:
            return None
        picture, facts = [], self.facts(file)
        if math.isinf(gap) and facts and facts.frames:  # else all its bytes are one of its parts
            picture = [BETTER_PICTURE if self.are_one_picture(container, file) else OWN_PICTURE]
        beside = self.companions(container.path)
        companions = [
            f"{name} beside it"
            for content, name in self.companions(file.path).items()
            if content not in beside
        ]
        return [*picture, *self._parts_lacking(container, file), *sorted(companions)]

    def least_lacking(self, others: Iterable[Holding], file: Holding) -> list[str]:
        """What `file` has that is lacking in whichever of `others` comes nearest to containing it.

        A file that has not been compared with `file` counts as a different picture.
        """
        lacks = (self.lacking(other, file) for other in others)
        return min(
            ([OWN_PICTURE] if lacking is None else lacking for lacking in lacks),
            key=lambda lacking: (OWN_PICTURE in lacking, len(lacking)),
        )

    def are_one_picture(self, one: Holding, other: Holding) -> bool:
        """Whether one of the two files' pictures is known to have been made from the other's."""
        return any(
            gap not in (None, math.inf) for gap in (self.gap(one, other), self.gap(other, one))
        )

    def compared(self, file: Holding) -> list[bytes]:
        """The digests of the files that this file has been compared with."""
        return list(self._gaps(file.digest))

    def gap(self, source: Holding, copy: Holding) -> float | None:
        """How far the copy's picture is from the source's. Infinite unless it was made from it."""
        if source.digest == copy.digest:
            return 0
        if self._unreadable & {source.digest, copy.digest}:
            return math.inf
        ours, theirs = self.facts(source), self.facts(copy)
        if not ours or not theirs:
            return None
        if not ours.frames or ours.frames != theirs.frames:
            return math.inf
        return self._gaps(copy.digest).get(source.digest)

    def facts(self, file: Holding) -> Facts | None:
        return self._facts(file.digest)

    def sources(self, file: Holding) -> set[bytes]:
        """The digests of the files that this file's picture was made from, and not the reverse."""
        return {
            source
            for source, gap in self._gaps(file.digest).items()
            if gap < math.inf == self._gaps(source).get(file.digest)
        }

    def read(self, files: Iterable[Holding], pool: Executor, progress: Progress) -> None:
        from index.decoding.originals import read_facts

        def read_one(file: Holding) -> Facts | None:
            with suppress(PictureError):
                facts = read_facts(
                    os.fsdecode(file.path), len(self._store.pictures.pages(file.digest))
                )
                return facts if file.presence() == "present" else None
            return None

        def note(read: tuple[Holding, Facts | None]) -> None:
            file, facts = read
            if facts:
                self._store.verdicts.put_facts(file.digest, facts)
            else:
                self._unreadable.add(file.digest)

        unread = list({one.digest: one for one in files if not self.facts(one)}.values())
        found = zip(unread, in_order(pool, read_one, unread), strict=True)
        store_each(self._store, found, note, counting(progress, "Reading", len(unread)))
        self._facts.cache_clear()

    def compare(self, file_pairs: Iterable[FilePair], pool: Executor, progress: Progress) -> None:
        """Compare each pair's pictures both ways and store the verdicts. Call `read` first."""
        unknown = (pair for pair in file_pairs if self.gap(*pair) is None)
        pairs = list({frozenset(one.digest for one in pair): pair for pair in unknown}.values())
        answers = zip(pairs, in_order(pool, self._picture_gaps, pairs), strict=True)
        store_each(
            self._store, answers, self._store_verdict, counting(progress, "Comparing", len(pairs))
        )
        self._gaps.cache_clear()

    def _picture_gaps(self, pair: FilePair) -> tuple[float, float] | None:
        from index.decoding.originals import picture_gaps

        with suppress(PictureError):
            one, other = (
                (os.fsdecode(file.path), facts) for file in pair if (facts := self.facts(file))
            )
            gaps = picture_gaps(one, other)
            return gaps if all(file.presence() == "present" for file in pair) else None
        return None

    def _store_verdict(self, answer: tuple[FilePair, tuple[float, float] | None]) -> None:
        pair, gaps = answer
        if gaps is None:
            self._unreadable.add(pair[1].digest)
            return
        for (source, copy), gap in zip((pair, pair[::-1]), gaps, strict=True):
            contained = gap < math.inf and not self._parts_lacking(source, copy)
            self._store.verdicts.put(source.digest, copy.digest, gap, contained)

    def _parts_lacking(self, container: Holding, file: Holding) -> list[str]:
        if container.digest == file.digest:
            return []
        ours, theirs = self.facts(file), self.facts(container)
        if not ours or not theirs:
            return [UNREAD]
        return sorted({name for name, _ in ours.parts - theirs.parts})

    def _companions_of(self, path: bytes) -> dict[bytes, str]:
        """The names of a file's companions, by digest. An unreadable one matches no other."""
        return {
            self.digests.of(one) or one: os.fsdecode(os.path.basename(one))
            for one in self._companions.of(path)
        }
