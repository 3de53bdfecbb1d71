"""Tiny copies of every picture. They find the same frame even where it has no contours."""

from collections.abc import Mapping
from concurrent.futures import Executor

import faiss
import numpy as np

from graphs.arrays import Longs, best_first
from graphs.matching.photo.relation import (
    MINIATURE_SIDE,
    miniature,
    miniature_outlines,
    miniature_vectors,
    turned_miniatures,
)
from index.decoding.jpeg import plate_of
from index.ingest.batches import store_each
from index.parallel import in_order
from index.progress import Progress, counting
from index.store.store import Store

LOOKALIKES = 4  # nearest miniatures that each picture is compared with
SHORTLIST = 32  # candidates for those, nearest by a vector that turning and mirroring keep
LONGEST_SHORTLIST = 256
FARTHEST = 0.45  # distance between two miniatures' vectors


class Miniatures:
    """Finds, for any picture, those among `theirs` whose miniatures look like its own."""

    def __init__(self, store: Store, theirs: Longs) -> None:
        rows = store.links.miniatures()
        self._pictures = np.array([picture for picture, _ in rows], np.int64)
        pixels = np.frombuffer(b"".join(data for _, data in rows), np.uint8)
        self._pixels = pixels.reshape(-1, MINIATURE_SIDE, MINIATURE_SIDE)
        self._theirs = np.flatnonzero(np.isin(self._pictures, theirs))
        parts = np.array_split(self._theirs, len(self._theirs) // 10_000 + 1)
        self._outlines = np.concatenate([miniature_outlines(self._pixels[part]) for part in parts])

    def nearest(self, excluded: Mapping[int, Longs]) -> dict[int, dict[int, int]]:
        """The lookalikes of each picture that is a key of `excluded`, but for those it lists.

        Each lookalike comes with the turn or mirroring that takes the picture to it.
        """
        rows = np.flatnonzero(np.isin(self._pictures, list(excluded)))
        if not len(rows) or not len(self._theirs):
            return {}
        count = min(
            SHORTLIST + max(map(len, excluded.values())), LONGEST_SHORTLIST, len(self._theirs)
        )
        gaps, near = faiss.knn(miniature_outlines(self._pixels[rows]), self._outlines, count)
        return {
            picture: self._best(row, self._theirs[some[close]], excluded[picture])
            for picture, row, some, close in zip(
                self._pictures[rows].tolist(), rows.tolist(), near, gaps < FARTHEST**2, strict=True
            )
        }

    def _best(self, row: int, candidates: Longs, excluded: Longs) -> dict[int, int]:
        candidates = candidates[~np.isin(self._pictures[candidates], excluded)]
        probes = miniature_vectors(turned_miniatures(self._pixels[row]))
        gaps = np.square(probes[:, None] - miniature_vectors(self._pixels[candidates])).sum(axis=2)
        gaps[1:] += 1e-3  # on a tie, as for a symmetric picture, prefer no turn
        least = gaps.min(axis=0)
        best = [i for i in best_first(-least, LOOKALIKES) if least[i] < FARTHEST**2]
        return {int(self._pictures[candidates[i]]): int(gaps[:, i].argmin()) for i in best}


def make_miniatures(store: Store, pool: Executor, progress: Progress) -> None:
    def make(row: tuple[int, bytes, int | None]) -> tuple[int, bytes] | None:
        picture, digest, page = row
        plate = plate_of(store.pictures.thumbnail(digest, page), (1, 1))
        return (picture, miniature(plate).tobytes()) if plate else None

    lacking = store.links.without_miniature()
    made = filter(None, in_order(pool, make, lacking))
    store_each(
        store, made, store.links.put_miniature, counting(progress, "Preparing", len(lacking))
    )
