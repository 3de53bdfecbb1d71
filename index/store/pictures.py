"""Each distinct picture: its size, its packed graph and its thumbnail."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from graphs.arrays import Longs
from graphs.scene import SceneGraph
from index.errors import CollectionError, DamageError
from index.store.clauses import AMONG, Ids, listed
from index.store.database import Tables

BATCH = 64  # graphs read in one statement

_ROWS_OF_A_PICTURE = (
    ("graphs", "id"),
    ("region_rows", "picture"),
    ("embeddings", "picture"),
    ("links", "a"),
    ("links", "b"),
    ("twins", "a"),
    ("twins", "b"),
    ("miniatures", "picture"),
)
_ROWS_OF_A_FILE = (("facts", "digest"), ("verdicts", "kept"), ("verdicts", "spare"))


@dataclass(frozen=True, slots=True)
class Record:
    """What is stored of one picture."""

    page: int | None
    size: tuple[int, int]
    packed: bytes
    graph: SceneGraph  # what `packed` unpacks to
    thumbnail: bytes | None


class Pictures(Tables):
    def __len__(self) -> int:
        return int(self._db.value("SELECT count(*) FROM contents WHERE digest NOT NULL"))

    def ids(self) -> list[int]:
        return self._db.column("SELECT id FROM graphs")

    def pages(self, digest: bytes | None) -> dict[int | None, int]:
        """The ids of a file's pictures, by page. Empty where its content is new."""
        return dict(self._db.rows("SELECT page, id FROM contents WHERE digest = ?", [digest]))

    def hidden(self) -> Longs:
        """Those that no file holds just now, which a shard may still list."""
        return np.array(self._db.column("SELECT id FROM contents WHERE NOT live"), np.int64)

    def dropped(self) -> Longs:
        """Those of which only the id is left, until the shards have let go of it."""
        return np.array(self._db.column("SELECT id FROM contents WHERE digest IS NULL"), np.int64)

    def packed(self, ids: Ids) -> Iterator[tuple[int, bytes]]:
        """Packed graphs in the order asked for. One that has just been removed is passed over."""
        sql = f"SELECT id, data FROM graphs WHERE id {AMONG}"
        for start in range(0, len(ids), BATCH):
            batch = [int(picture) for picture in ids[start : start + BATCH]]
            found = dict(self._db.rows(sql, listed(batch)))
            yield from ((picture, found[picture]) for picture in batch if picture in found)

    def unpack(self, picture: int, data: bytes) -> SceneGraph:
        from graphs.packing import DamagedGraphError, unpack

        try:
            return unpack(data)
        except DamagedGraphError as error:
            sql = "SELECT path FROM files JOIN contents USING (digest) WHERE id = ?"
            paths = " ".join(map(os.fsdecode, self._db.column(sql, [picture])))
            raise DamageError(
                f"The stored graph of picture {picture} ({paths}) is damaged: {error}. "
                "Run `contourdb remove` on it, then index it again."
            ) from error

    def graph(self, picture: int) -> SceneGraph:
        for _, data in self.packed([picture]):
            return self.unpack(picture, data)
        raise CollectionError(f"The collection has no picture {picture}.")

    def record(self, picture: int) -> Record:
        sql = "SELECT digest, page, width, height, data FROM contents JOIN graphs USING (id)"
        ((digest, page, width, height, data),) = self._db.rows(f"{sql} WHERE id = ?", [picture])
        graph = self.unpack(picture, data)
        return Record(page, (width, height), data, graph, self.thumbnail(digest, page))

    def thumbnail(self, digest: bytes, page: int | None) -> bytes | None:
        try:
            return self._db.layout.thumbnail(digest, page).read_bytes() or None
        except OSError:
            return None

    def thumbnail_names(self) -> list[tuple[bytes, int | None]]:
        return self._db.rows("SELECT digest, page FROM contents WHERE digest NOT NULL")

    def put(self, digest: bytes, record: Record) -> int:
        """Returns its id. It goes live when a file with this digest is put."""
        from graphs.working import region_columns

        if record.thumbnail:
            with self._db.plain_errors():
                path = self._db.layout.thumbnail(digest, record.page)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(record.thumbnail)
        regions = region_columns(record.graph, record.size)
        regions["saturation"] *= 100
        columns = [regions[name] for name in ("x", "y", "hue", "saturation", "length", "width")]
        rows = np.rint(np.column_stack([np.arange(len(record.graph.regions)), *columns]))
        with self._db.transaction() as db:
            sql = "INSERT INTO contents (digest, page, width, height) VALUES (?, ?, ?, ?)"
            picture = db.execute(sql, [digest, record.page, *record.size]).lastrowid or 0
            db.execute("INSERT INTO graphs VALUES (?, ?)", [picture, record.packed])
            sql = f"INSERT INTO region_rows VALUES ({picture}, ?, ?, ?, ?, ?, ?, ?)"
            db.conn.executemany(sql, rows.astype(int).tolist())
        return picture

    def drop_unheld(self, digests: set[bytes | None] | None = None) -> int:
        """Delete the pictures, of these or of all, that no file's row names. Returns how many."""
        rows = self._db.rows(
            "SELECT id, digest, page FROM contents WHERE NOT live AND digest NOT NULL "
            "AND NOT EXISTS (SELECT 1 FROM files WHERE files.digest = contents.digest)"
        )
        rows = [row for row in rows if digests is None or row[1] in digests]
        ids = listed(picture for picture, *_ in rows)
        with self._db.transaction() as db:
            for table, column in _ROWS_OF_A_PICTURE:
                db.execute(f"DELETE FROM {table} WHERE {column} {AMONG}", ids)
            for table, column in _ROWS_OF_A_FILE:
                digests_of = f"SELECT digest FROM contents WHERE id {AMONG}"
                db.execute(f"DELETE FROM {table} WHERE {column} IN ({digests_of})", ids)
            db.execute(f"UPDATE contents SET digest = NULL, live = 0 WHERE id {AMONG}", ids)
        for _, digest, page in rows:
            with suppress(OSError):
                self._db.layout.thumbnail(digest, page).unlink()
        return len(rows)

    def forget_ids(self, dropped: Ids) -> None:
        with self._db.transaction() as db:
            db.execute(f"DELETE FROM contents WHERE id {AMONG}", listed(dropped))
