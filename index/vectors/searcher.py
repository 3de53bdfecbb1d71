"""One or several collections as a search sees them: one set of indexes and one range of ids."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from functools import lru_cache

import faiss
import numpy as np

from graphs.appearance.signatures import WORDS
from graphs.arrays import Bytes, Floats, Longs, offsets, rising
from graphs.checksum import is_sound
from graphs.geometry import inverse
from graphs.packing import unpack
from graphs.plate import Plate
from graphs.scene import SceneGraph
from graphs.tokens import Tokens
from graphs.working import to_original
from index.decoding.jpeg import plate_of
from index.parallel import in_order
from index.store.clauses import Ids
from index.store.embeddings import Model
from index.store.links import Tie
from index.store.selection import EVERYTHING
from index.store.store import StoredPicture
from index.store.tiles import Tiles
from index.vectors import hamming
from index.vectors.codecs import STRUCTURES, Entries, FaissIndex
from index.vectors.families import index_named
from index.vectors.scanning import scan
from index.vectors.snapshot import Snapshot

SHARE_MARGIN = 1.4  # smaller asks more shards a second time
PLATES_KEPT = 128  # of pictures whose tiles a search has looked at, at up to 1 MB each

Neighbours = tuple[Floats, Longs]  # (probes, n): squared distances and ids, nearest first


def _allowed_neighbours(
    part: Snapshot,
    start: int,
    shift: int,
    index: FaissIndex,
    probes: Floats,
    count: int,
    lists: int,
) -> Neighbours:
    parameters = faiss.SearchParametersIVF(nprobe=lists, sel=part.selector(shift))
    distances, ids = index.search(probes, count, params=parameters)
    # An index may also hold a picture that came after the snapshot, or whose graph is damaged.
    barred = (ids < 0) | ~part.allowed.take(ids >> shift, mode="clip")
    return np.where(barred, np.inf, distances), np.where(barred, -1, ids + (start << shift))


def _nearest_of(found: list[Neighbours], probes: int, count: int) -> Neighbours:
    none = np.full((probes, count), np.inf, np.float32), np.full((probes, count), -1)
    distances, ids = (np.hstack(column) for column in zip(*found, none, strict=True))
    order = rising(distances)[:, :count]
    return np.take_along_axis(distances, order, 1), np.take_along_axis(ids, order, 1)


class Searcher:
    """Searches collections as one. Each one's picture ids are shifted past the previous one's."""

    def __init__(self, parts: list[Snapshot], damage: dict[int, str] | None = None) -> None:
        self._parts = parts
        # By picture, a note on a graph that was left out.
        self.damage = {} if damage is None else damage
        self._starts = offsets([len(part.allowed) for part in parts])
        self._allowed = np.concatenate([np.zeros(0, np.bool_), *(part.allowed for part in parts)])
        self.count = int(np.count_nonzero(self._allowed))

    @property
    def models(self) -> list[Model | None]:
        return [part.model for part in self._parts]

    @property
    def indexed(self) -> int:
        """The number of pictures in the indexes, allowed or not."""
        return sum(part.total for part in self._parts)

    @property
    def is_narrowed(self) -> bool:
        return any(part.where != EVERYTHING for part in self._parts)

    @property
    def has_videos(self) -> bool:
        return any(part.store.videos.any() for part in self._parts)

    @property
    def embedded(self) -> int:
        return sum(index.ntotal for part in self._parts for index in part.indexes["embeddings"])

    def without(self, pictures: Longs) -> Searcher:
        parts = [part.without(ids) for part, _, ids in self._split(pictures)]
        return Searcher(parts, self.damage)

    def within(self, pictures: Longs) -> Searcher:
        return Searcher([part.within(ids) for part, _, ids in self._split(pictures)], self.damage)

    def held_at(self, path: bytes | None, page: int | None) -> set[int]:
        """The pictures of one page of a file, or of a key."""
        return {
            held.picture + start
            for part, start in zip(self._parts, self._starts.tolist(), strict=False)
            for held in (part.store.holdings.at(path) if path else [])
            if held.is_at(page)
        }

    def named(self, name: str, page: int | None) -> StoredPicture | None:
        """The picture with this path or key, in the first collection that has it."""
        return next(filter(None, (part.store.named(name, page) for part in self._parts)), None)

    def pictures(self) -> Longs:
        return np.flatnonzero(self._allowed)

    def nearest(self, name: str, probes: Floats, count: int, lists: int) -> Neighbours:
        """(probes, count) squared distances and ids, nearest first; a missing id is -1."""
        shards = [
            (part, start, index)
            for part, start in zip(self._parts, self._starts.tolist(), strict=False)
            for index in part.indexes[name]
            if part.allowed.any()
        ]
        if (codec := index_named(name).codec) is STRUCTURES:
            sources = ((index, part.allowed, start << codec.shift) for part, start, index in shards)
            return scan(sources, codec.shift, probes, count, lists)
        total = sum(index.ntotal for *_, index in shards)

        def ask(
            part: Snapshot, start: int, index: FaissIndex, rows: Floats, wanted: int
        ) -> Neighbours:
            return _allowed_neighbours(part, start, codec.shift, index, rows, wanted, lists)

        # Keeping a heap is most of a search's cost, so a shard is first asked for just its share.
        shares = [
            min(int(SHARE_MARGIN * count * index.ntotal / max(total, 1)) + 32, count)
            for *_, index in shards
        ]
        found = [ask(*shard, probes, share) for shard, share in zip(shards, shares, strict=True)]
        distances, ids = _nearest_of(found, len(probes), count)
        short = [
            (share < count) & (some[:, -1] < distances[:, -1])
            for share, (some, _) in zip(shares, found, strict=True)
        ]
        if len(again := np.flatnonzero(np.any(short, axis=0))):
            fuller = [
                ask(*shard, probes[again], count) if lacks.any() else (some[again], named[again])
                for shard, lacks, (some, named) in zip(shards, short, found, strict=True)
            ]
            distances[again], ids[again] = _nearest_of(fuller, len(again), count)
        return distances, ids

    def list_sizes(self, name: str, lists: Longs) -> Longs:
        """How many entries each of these inverted lists holds."""
        sizes = np.zeros_like(lists)
        for part in self._parts:
            for index in part.indexes[name]:
                sizes += np.fromiter(map(index.invlists.list_size, lists.tolist()), np.int64)
        return sizes

    def nearest_signatures(self, name: str, probes: Bytes, count: int) -> Longs:
        """(probes, up to count) pictures, nearest first by Hamming distance, then -1."""
        stored = [
            Entries(np.where(part.allowed.take(ids, mode="clip"), ids + start, -1), codes)
            for part, start in zip(self._parts, self._starts, strict=False)
            for ids, codes in part.signatures[name]
        ]
        return hamming.nearest(stored, probes, min(count, self.count + 1))

    def signatures(self, name: str, pictures: Longs) -> Bytes:
        """These pictures' (pictures, WORDS, 8) signatures, read from the index."""
        signatures = np.zeros((len(pictures), WORDS * 8), np.uint8)
        for part, start in zip(self._parts, self._starts, strict=False):
            for ids, codes in part.signatures[name]:
                places = np.searchsorted(ids, pictures - start).clip(max=len(ids) - 1)
                here = ids[places] == pictures - start
                signatures[here] = codes.take(places[here], axis=0)
        return signatures.reshape(-1, WORDS, 8)

    def packed(self, pictures: Ids) -> Iterator[tuple[int, bytes]]:
        for part, start, ids in self._split(pictures):
            for picture, data in self._read(part, ids):
                if is_sound(data):
                    yield picture + start, data
                else:
                    self._damaged(part, picture, start)

    def _read(self, part: Snapshot, ids: Longs) -> Iterator[tuple[int, bytes]]:
        return part.store.pictures.packed(ids)

    def _damaged(self, part: Snapshot, picture: int, start: int) -> None:
        part.store.layout.suspect([picture])
        self.damage[picture + start] = part.store.pictures.describe(picture, "graph")

    def graphs(self, pictures: Ids) -> Iterator[tuple[int, SceneGraph]]:
        return ((picture, unpack(data)) for picture, data in self.packed(pictures))

    def map[Result](
        self, pool: Executor, work: Callable[[int, SceneGraph], Result], pictures: Iterable[int]
    ) -> Iterator[Result]:
        """Unpack each picture's graph and work on it, both in the pool."""
        rows = self.packed(list(pictures))
        return in_order(pool, lambda row: work(row[0], unpack(row[1])), rows)

    def embeddings(self, pictures: Ids) -> dict[int, Floats]:
        split = self._split(pictures)
        return {
            picture + start: vector
            for part, start, ids in split
            for picture, vector in part.embeddings(ids).items()
        }

    def tokens(self, pictures: Ids) -> dict[int, bytes]:
        """Packed, for `Tokens.unpack`."""
        return {
            picture + start: data
            for part, start, ids in self._split(pictures)
            for picture, data in part.store.embeddings.tokens(ids).items()
            if is_sound(data)
        }

    def patch_fits(self, pictures: Ids, embedding: Floats) -> dict[int, float]:
        """How well each picture's best patches fit an embedding, if it has tokens."""
        packed = self.tokens(pictures)
        fits = Tokens.unpack([*packed.values()]).best_fits(embedding).tolist() if packed else []
        return dict(zip(packed, fits, strict=True))

    def stored(self, pictures: Ids) -> Iterator[tuple[int, StoredPicture]]:
        """Each picture, once for each file or key in scope that holds it."""
        for part, start, ids in self._split(pictures):
            for held in part.store.holdings.of(ids, part.where):
                yield held.picture + start, StoredPicture(part.store, held)

    def plate(self, picture: int, size: tuple[int, int]) -> Plate | None:
        """`size` is its graph's."""
        thumbnails = (stored.thumbnail() for _, stored in self.stored([picture]))
        return plate_of(next(thumbnails, None), size)

    def ties(self, pictures: Ids) -> list[Tie]:
        """The links and leads from these pictures to pictures that a search may return."""
        return [
            (one + start, other + start, score, mutual)
            for part, start, ids in self._split(pictures)
            for one, other, score, mutual in part.store.links.ties(ids)
            if part.allowed.take(other, mode="clip")
        ]

    def tiles(self) -> TileSearcher:
        return TileSearcher(self)

    def _split(self, pictures: Ids) -> Iterator[tuple[Snapshot, int, Longs]]:
        ids = np.asarray(pictures, np.int64)
        for part, start in zip(self._parts, self._starts.tolist(), strict=False):
            yield part, start, ids[(ids >= start) & (ids < start + len(part.allowed))] - start


class TileSearcher(Searcher):
    """The tiles of another searcher's pictures, each of which is a picture to this one."""

    def __init__(self, whole: Searcher) -> None:
        super().__init__([part.of_tiles() for part in whole._parts], whole.damage)
        self._whole, self._joined = whole, lru_cache(PLATES_KEPT)(_joined_plate)

    def ties(self, pictures: Ids) -> list[Tie]:
        return []

    def places(self, tiles: Ids) -> dict[int, tuple[int, list[float]]]:
        """Each tile's picture, and its box in that picture's working pixels."""
        return {
            tile + start: (int(part.owners()[tile]) + first, box)
            for (part, start, ids), first in zip(
                self._split(tiles), self._whole._starts.tolist(), strict=False
            )
            for tile, box in part.store.tiles.boxes(ids).items()
        }

    def held_at(self, path: bytes | None, page: int | None) -> set[int]:
        owners = np.fromiter(self._whole.held_at(path, page), np.int64)
        return {
            tile + start
            for (part, start, _), (_, _, ids) in zip(
                self._split([]), self._whole._split(owners), strict=True
            )
            for tile in np.flatnonzero(np.isin(part.owners(), ids)).tolist()
        }

    def _read(self, part: Snapshot, ids: Longs) -> Iterator[tuple[int, bytes]]:
        return part.store.tiles.packed(ids)

    def _damaged(self, part: Snapshot, picture: int, start: int) -> None:
        part.store.layout.suspect([int(part.owners()[picture])])

    def plate(self, picture: int, size: tuple[int, int]) -> Plate | None:
        """The plate of the tile's whole picture, since a find may reach past the tile."""
        for part, _, ids in self._split([picture]):
            for tile, box in part.store.tiles.boxes(ids).items():
                if whole := self._joined(part.store.tiles, int(part.owners()[tile])):
                    return whole.moved(inverse(to_original(box, size)))
        return None


def _joined_plate(tiles: Tiles, picture: int) -> Plate | None:
    parts = [
        Plate(plate.grey, np.array(tile[:4], np.float32))
        for tile in tiles.of(picture)
        if (plate := plate_of(tile.plate, (1, 1)))
    ]
    return Plate.joined(parts) if parts else None
