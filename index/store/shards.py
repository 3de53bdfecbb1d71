"""The list of faiss shards, and the rows from which they are derived."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass

from index.store.clauses import AMONG, listed
from index.store.database import Tables
from index.store.pictures import BATCH

PAST_EVERY_ID = 2**62

# By family: a table whose ids only grow, with its columns for the picture and for the data.
_SOURCES = {
    "graph": ("graphs", "id", "data"),
    "model": ("embeddings", "picture", "vector"),
    "detail": ("tiles", "id", "data"),  # to its indexes, each tile is a picture
}


@dataclass(frozen=True, slots=True)
class Shard:
    name: str
    first: int  # of the ids in the family's table that it covers
    last: int
    pictures: int
    files: dict[str, list[int]]  # by index: size, date in ns, CRC-32


def _files(stored: bytes) -> dict[str, list[int]]:
    """A shard's list of files; empty if it is damaged, so that the shard is derived again."""
    try:
        listing = json.loads(stored).items()
        return {name: [int(size), int(date), int(crc)] for name, (size, date, crc) in listing}
    except ValueError, TypeError, AttributeError, OverflowError:
        return {}


class Shards(Tables):
    def of(self, family: str) -> list[Shard]:
        sql = "SELECT name, first, last, pictures, CAST(files AS BLOB) FROM shards WHERE family = ?"
        return [
            Shard(name, first, last, pictures, _files(files))
            for name, first, last, pictures, files in self._db.rows(
                f"{sql} ORDER BY first", [family]
            )
        ]

    def names(self) -> set[str]:
        return set(self._db.column("SELECT name FROM shards"))

    def swap(self, family: str, old: list[Shard], new: Shard | None) -> None:
        with self._db.transaction() as db:
            for shard in old:
                db.table("shards").delete_where("name = ?", [shard.name])
            if new:
                row = asdict(new) | {"family": family, "files": json.dumps(new.files)}
                db.table("shards").insert(row)

    def source_ids(self, family: str, first: int, last: int) -> list[int]:
        sql = f"SELECT id FROM {_SOURCES[family][0]} WHERE id BETWEEN ? AND ?"
        return self._db.column(sql, [first, last])

    def source_count(self, family: str) -> int:
        """The number of a family's rows. Graphs are counted in `contents`, whose rows are small."""
        counted = "contents" if family == "graph" else _SOURCES[family][0]
        return int(self._db.value(f"SELECT count(*) FROM {counted}"))

    def pictures(self, family: str) -> list[int]:
        """The ids of the pictures that a family's shards may hold."""
        table, picture, _ = _SOURCES[family]
        return self._db.column(f"SELECT {picture} FROM {table}")

    def source_rows(self, family: str, ids: list[int]) -> Iterator[tuple[int, int, bytes]]:
        """Each row's id, its picture, and its data."""
        table, picture, data = _SOURCES[family]
        sql = f"SELECT id, {picture}, {data} FROM {table} WHERE id {AMONG}"
        for start in range(0, len(ids), BATCH):
            yield from self._db.rows(sql, listed(ids[start : start + BATCH]))

    def uncovered(self, family: str, shards: list[Shard]) -> list[list[int]]:
        """Runs of the family's ids that lie before, between and after these shards."""
        lows = [0, *(shard.last for shard in shards)]
        highs = [*(shard.first for shard in shards), PAST_EVERY_ID]
        gaps = zip(lows, highs, strict=True)
        return [run for low, high in gaps if (run := self.source_ids(family, low + 1, high - 1))]
