"""The graph store: files, the pictures that they hold, and each picture's scene graph."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from graphs.arrays import Floats, Longs
from graphs.scene import SceneGraph
from index.database import AT_OR_UNDER, DATABASE_FILE, Database, bounds_of
from index.errors import CollectionError, DamageError

BATCH = 64  # graphs read in one statement

Stamp = tuple[int, int, int]  # a file's size, and when it was modified and last changed, in ns
Ids = Sequence[int] | Longs
AMONG = "IN (SELECT value FROM json_each(?))"


class Holding(NamedTuple):
    """A picture, and one of the files or keys that hold it."""

    picture: int
    path: bytes
    page: int | None
    width: int
    height: int
    digest: bytes
    state: str

    def row(self) -> dict[str, Any]:
        """What users are shown of it."""
        return {
            "id": self.picture,
            "path": os.fsdecode(self.path),
            "page": self.page,
            "width": self.width,
            "height": self.height,
        }


@dataclass(frozen=True, slots=True)
class Record:
    """All that is stored of one picture."""

    page: int | None
    size: tuple[int, int]
    packed: bytes
    graph: SceneGraph  # what `packed` unpacks to
    thumbnail: bytes | None
    embedding: bytes | None


def stamp_of(status: os.stat_result) -> Stamp:
    """The change time gives away a new file that was given an old one's size and date."""
    # A broken clock can date a file past what SQLite's integers hold.
    return status.st_size, status.st_mtime_ns % 2**63, status.st_ctime_ns % 2**63


def listed(ids: Iterable[int]) -> list[str]:
    """The parameters for AMONG."""
    return [json.dumps([int(picture) for picture in ids])]


class Store(Database):
    def setting(self, name: str) -> str | None:
        value: str | None = self.value("SELECT value FROM settings WHERE name = ?", [name])
        return value

    def set_setting(self, name: str, value: str) -> None:
        with self.transaction() as db:
            db.table("settings").insert({"name": name, "value": value}, replace=True)

    def roots(self) -> list[bytes]:
        return self.column("SELECT path FROM roots")

    def add_roots(self, roots: list[bytes]) -> None:
        if fresh := sorted(set(roots) - set(self.roots())):
            with self.transaction() as db:
                db.table("roots").insert_all({"path": root} for root in fresh)

    def stored_bytes(self) -> int:
        """The size of everything but the thumbnails."""
        total = 0
        for path in (self.folder / DATABASE_FILE, *self.folder.glob("faiss/*.faiss")):
            with suppress(FileNotFoundError):  # just merged
                total += path.stat().st_size
        return total

    def knows(self, digest: bytes) -> bool:
        return bool(self.value("SELECT 1 FROM contents WHERE digest = ?", [digest]))

    def hidden(self) -> Longs:
        """Pictures that no file holds just now, which a shard may still list."""
        return np.array(self.column("SELECT id FROM contents WHERE NOT live"), np.int64)

    def live(self, inside: bytes) -> Longs:
        """The pictures at or under a path that can be hits."""
        sql = f"SELECT id FROM holdings WHERE {AT_OR_UNDER}"
        return np.unique(np.array(self.column(sql, [*bounds_of(inside), inside]), np.int64))

    def holdings(self, ids: Ids) -> list[Holding]:
        sql = f"SELECT * FROM holdings WHERE id {AMONG} ORDER BY path"
        return [Holding(*row) for row in self.rows(sql, listed(ids))]

    def held_at(self, path: bytes) -> list[Holding]:
        sql = "SELECT * FROM holdings WHERE path = ? ORDER BY page"
        return [Holding(*row) for row in self.rows(sql, [path])]

    def is_unchanged(self, held: Holding) -> bool:
        """Whether the file is there, and is the one that was indexed."""
        sql = "SELECT size, modified, changed FROM files WHERE path = ? AND state = 'indexed'"
        try:
            return [stamp_of(os.stat(held.path))] == self.rows(sql, [held.path])
        except OSError:
            return False

    def packed(self, ids: Ids) -> Iterator[tuple[int, bytes]]:
        """Packed graphs in the order asked for. One that has just been removed is passed over."""
        for start in range(0, len(ids), BATCH):
            batch = [int(picture) for picture in ids[start : start + BATCH]]
            found = dict(self.rows(f"SELECT id, data FROM graphs WHERE id {AMONG}", listed(batch)))
            yield from ((picture, found[picture]) for picture in batch if picture in found)

    def unpack(self, picture: int, data: bytes) -> SceneGraph:
        from graphs.packing import DamagedGraphError, unpack

        try:
            return unpack(data)
        except DamagedGraphError as error:
            sql = "SELECT path FROM files JOIN contents USING (digest) WHERE id = ?"
            paths = " ".join(map(os.fsdecode, self.column(sql, [picture])))
            raise DamageError(
                f"The stored graph of picture {picture} ({paths}) is damaged: {error}. "
                "Run `contourdb remove` on it, then index it again."
            ) from error

    def graph(self, picture: int) -> SceneGraph:
        for _, data in self.packed([picture]):
            return self.unpack(picture, data)
        raise CollectionError(f"The collection has no picture {picture}.")

    def embeddings(self, ids: Ids) -> dict[int, Floats]:
        rows = self.rows(
            f"SELECT picture, vector FROM embeddings WHERE picture {AMONG}", listed(ids)
        )
        return {picture: np.frombuffer(data, "<f2").astype(np.float32) for picture, data in rows}

    def put_picture(self, digest: bytes, record: Record) -> int:
        """Store a picture. It goes live when a file with this digest is put."""
        if record.thumbnail:
            with self.plain_errors():
                path = self.thumbnail_path(digest, record.page)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(record.thumbnail)
        regions, zoom = record.graph.regions, max(record.size) / max(record.graph.size)
        columns = [
            np.arange(len(regions)),
            regions.centre * record.size,
            np.degrees(regions.hue),
            regions.saturation * 100,
            regions.length * zoom,
            regions.width * zoom,
        ]
        with self.transaction() as db:
            sql = "INSERT INTO contents (digest, page, width, height) VALUES (?, ?, ?, ?)"
            picture = db.execute(sql, [digest, record.page, *record.size]).lastrowid or 0
            db.execute("INSERT INTO graphs VALUES (?, ?)", [picture, record.packed])
            db.conn.executemany(
                f"INSERT INTO region_rows VALUES ({picture}, ?, ?, ?, ?, ?, ?, ?)",
                np.rint(np.column_stack(columns)).astype(int).tolist(),
            )
            if record.embedding:
                self.put_embedding(picture, record.embedding)
        return picture

    def put_embedding(self, picture: int, vector: bytes) -> None:
        with self.transaction() as db:
            db.execute(
                "INSERT OR IGNORE INTO embeddings (picture, vector) VALUES (?, ?)",
                [picture, vector],
            )

    def put_file(
        self,
        path: bytes,
        state: str,
        stamp: Stamp | None = None,
        digest: bytes | None = None,
        reason: str | None = None,
    ) -> None:
        with self.transaction() as db:
            db.execute("DELETE FROM files WHERE path = ?", [path])
            values = [path, state, *(stamp or (None,) * 3), digest, reason]
            db.execute("INSERT INTO files VALUES (?, ?, ?, ?, ?, ?, ?)", values)

    def drop_pictures(self, ids: Ids) -> None:
        """Delete graphs that no file holds. Their ids stay until the shards drop them."""
        rows = self.rows(
            f"SELECT digest, page FROM contents WHERE digest NOT NULL AND id {AMONG}", listed(ids)
        )
        with self.transaction() as db:
            for table, column in (
                ("graphs", "id"),
                ("region_rows", "picture"),
                ("embeddings", "picture"),
                ("links", "a"),
                ("links", "b"),
            ):
                db.execute(f"DELETE FROM {table} WHERE {column} {AMONG}", listed(ids))
            db.execute(f"UPDATE contents SET digest = NULL, live = 0 WHERE id {AMONG}", listed(ids))
        for digest, page in rows:
            with suppress(OSError):
                self.thumbnail_path(digest, page).unlink()

    def thumbnail_path(self, digest: bytes, page: int | None) -> Path:
        name = digest.hex() + (f"-{page}" if page else "")
        return self.folder / "thumbnails" / name[:2] / f"{name}.jpg"

    def thumbnail(self, digest: bytes, page: int | None) -> bytes | None:
        try:
            return self.thumbnail_path(digest, page).read_bytes() or None
        except OSError:
            return None
