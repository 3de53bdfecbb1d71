"""Each distinct picture: its size, its packed graph and its thumbnail."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, Self

from graphs.checksum import is_sound
from index.errors import CollectionError, DamageError, raise_if_machine
from index.progress import Progress
from index.store.clauses import AMONG, Ids, listed
from index.store.database import Database, Tables
from index.store.holdings import Holding

if TYPE_CHECKING:
    from graphs.scene import SceneGraph

Fault = Literal["graph", "thumbnail"]

BATCH = 64  # graphs read in one statement

_ROWS_OF_A_PICTURE = (
    ("graphs", "id"),
    ("region_rows", "picture"),
    ("embeddings", "picture"),
    ("tokens", "picture"),
    ("tiles", "picture"),
    ("links", "a"),
    ("links", "b"),
    ("twins", "a"),
    ("twins", "b"),
    ("leads", "picture"),
    ("leads", "other"),
    ("miniatures", "picture"),
    ("explored", "picture"),
    ("parts", "picture"),
    ("motif_rows", "picture"),
)
_ROWS_OF_A_FILE = (
    ("facts", "digest"),
    ("verdicts", "source"),
    ("verdicts", "copy"),
    ("inspections", "digest"),
    ("captures", "owner"),
)


@dataclass(frozen=True, slots=True)
class Record:
    """What is stored of one picture."""

    page: int | None
    size: tuple[int, int]
    packed: bytes
    regions: list[tuple[int, ...]]  # its rows of region_rows
    thumbnail: bytes | None
    span: tuple[float, float] | None = None  # the seconds of a video for which it stands

    @classmethod
    def of(
        cls,
        page: int | None,
        size: tuple[int, int],
        packed: bytes,
        graph: SceneGraph,
        thumbnail: bytes | None,
    ) -> Self:
        """Build a record. `graph` is what `packed` unpacks to."""
        from graphs.working import region_columns

        regions = region_columns(graph, size)
        regions["saturation"] *= 100
        columns = [regions[name] for name in ("x", "y", "hue", "saturation", "length", "width")]
        whole = (column.round().astype(int).tolist() for column in columns)
        return cls(
            page, size, packed, list(zip(range(len(graph.regions)), *whole, strict=True)), thumbnail
        )


def packed_graphs(db: Database, table: str, ids: Ids) -> Iterator[tuple[int, bytes]]:
    """Each id with its packed graph, in the order given. Ids just removed are skipped."""
    sql = f"SELECT id, data FROM {table} WHERE id {AMONG}"
    for start in range(0, len(ids), BATCH):
        batch = [int(picture) for picture in ids[start : start + BATCH]]
        found = dict(db.rows(sql, listed(batch)))
        yield from ((picture, found[picture]) for picture in batch if picture in found)


class Pictures(Tables):
    def __len__(self) -> int:
        return int(self._db.value("SELECT count(*) FROM contents WHERE digest NOT NULL"))

    def held(self) -> list[int]:
        return self._db.column("SELECT id FROM contents WHERE live")

    def last_id(self) -> int:
        return int(self._db.value("SELECT coalesce(max(id), 0) FROM contents"))

    def ids_used(self) -> int:
        """As `last_id`, but it never falls."""
        return int(self._db.value("SELECT seq FROM sqlite_sequence WHERE name = 'contents'") or 0)

    def has(self, digest: bytes, page: int | None) -> bool:
        sql = "SELECT 1 FROM contents WHERE digest = ? AND page IS ?"
        return bool(self._db.value(sql, [digest, page]))

    def pages(self, digest: bytes | None) -> dict[int | None, int]:
        """The ids of a file's pictures, by page. Empty where its content is new."""
        return dict(self._db.rows("SELECT page, id FROM contents WHERE digest = ?", [digest]))

    def hidden(self) -> list[int]:
        """The ids of the pictures that no file holds just now, which a shard may still list."""
        return self._db.column("SELECT id FROM contents WHERE NOT live")

    def dropped(self) -> list[int]:
        """The ids of deleted pictures, which are kept until no shard lists them."""
        return self._db.column("SELECT id FROM contents WHERE digest IS NULL")

    def packed(self, ids: Ids) -> Iterator[tuple[int, bytes]]:
        return packed_graphs(self._db, "graphs", ids)

    def unpack(self, picture: int, data: bytes) -> SceneGraph:
        from graphs.packing import DamagedGraphError, unpack

        try:
            return unpack(data)
        except DamagedGraphError as error:
            self._db.layout.suspect([picture])
            raise DamageError(self.describe(picture, "graph")) from error

    def faults(self, ids: Ids, progress: Progress) -> Iterator[tuple[int, Fault]]:
        """The live pictures among these whose graph or thumbnail is damaged, with the fault."""
        sql = "SELECT id, digest, page, data FROM contents LEFT JOIN graphs USING (id) WHERE live"
        for start in range(0, len(ids), BATCH):
            batch = ids[start : start + BATCH]
            unsound = {
                picture
                for table in ("tiles", "tokens")
                for picture, data in self._db.rows(
                    f"SELECT picture, data FROM {table} WHERE picture {AMONG}", listed(batch)
                )
                if not is_sound(data)
            }
            for picture, digest, page, data in self._db.rows(
                f"{sql} AND id {AMONG}", listed(batch)
            ):
                if picture in unsound or not is_sound(data):
                    yield picture, "graph"
                elif not (self.thumbnail(digest, page) or b"").endswith(b"\xff\xd9") and self.has(
                    digest, page
                ):
                    yield picture, "thumbnail"
            progress("Checking", start + len(batch), len(ids))

    def describe(self, picture: int, fault: Fault) -> str:
        paths = self._db.column("SELECT path FROM holdings WHERE id = ?", [picture])
        name = ", ".join(map(os.fsdecode, paths)) or f"picture {picture}"
        problem = "is damaged" if fault == "graph" else "is missing or cut short"
        return (
            f"The stored {fault} of {name} {problem}. `contourdb index` makes it again if the "
            "file can be read, and `contourdb remove` forgets it."
        )

    def graph(self, picture: int) -> SceneGraph:
        for _, data in self.packed([picture]):
            return self.unpack(picture, data)
        raise CollectionError(f"The collection has no picture {picture}.")

    def record(self, picture: int) -> Record:
        sql = "SELECT digest, page, width, height, start, stop, data FROM contents LEFT JOIN graphs"
        (row,) = self._db.rows(f"{sql} USING (id) WHERE id = ?", [picture])
        digest, page, width, height, start, stop, data = row
        graph = self.unpack(picture, data)
        record = Record.of(page, (width, height), data, graph, self.thumbnail(digest, page))
        return replace(record, span=stop and (start, stop))

    def thumbnail(self, digest: bytes, page: int | None) -> bytes | None:
        try:
            return self._db.layout.thumbnail(digest, page).read_bytes() or None
        except OSError as error:
            raise_if_machine(error)
            return None

    def thumbnail_names(self) -> list[tuple[bytes, int | None]]:
        return self._db.rows("SELECT digest, page FROM contents WHERE digest NOT NULL")

    def put(self, digest: bytes, record: Record, live: bool = False) -> int:
        """Store a picture and return its id. It goes live when a file with this digest is put."""
        self._db.require_current_boundaries()
        self._put_thumbnail(digest, record)
        with self._db.transaction() as db:
            sql = "INSERT INTO contents (digest, page, width, height, live, start, stop)"
            values = [digest, record.page, *record.size, live, *(record.span or (None, None))]
            picture = db.execute(f"{sql} VALUES (?, ?, ?, ?, ?, ?, ?)", values).lastrowid or 0
            db.execute("INSERT INTO graphs VALUES (?, ?)", [picture, record.packed])
            sql = f"INSERT INTO region_rows VALUES ({picture}, ?, ?, ?, ?, ?, ?, ?)"
            db.conn.executemany(sql, record.regions)
        return picture

    def _put_thumbnail(self, digest: bytes, record: Record) -> None:
        if record.thumbnail:
            layout = self._db.layout
            with (
                self._db.plain_errors(),
                layout.open(layout.thumbnail(digest, record.page)) as file,
            ):
                file.write(record.thumbnail)

    def renew(self, held: Holding, record: Record, fault: Fault) -> None:
        """Replace a damaged graph or thumbnail.

        A new graph takes a new id, since the shards may lack the old one.
        """
        if fault == "graph":
            self.put(held.digest, replace(record, span=held.span), live=True)
            self.drop([held.picture])
        else:
            self._put_thumbnail(held.digest, record)

    def sizes(self, pictures: Ids) -> dict[int, tuple[int, int]]:
        """Of the originals."""
        sql = f"SELECT id, width, height FROM contents WHERE id {AMONG}"
        return {one: (width, height) for one, width, height in self._db.rows(sql, listed(pictures))}

    def repack(self, picture: int, packed: bytes) -> None:
        """Replace a packed graph with another packing of it, which has the same index entries."""
        with self._db.transaction() as db:
            db.table("graphs").update(picture, {"data": packed})

    def drop_unheld(self, digests: set[bytes | None] | None = None) -> int:
        """Delete the pictures, of these or of all, that no file's row names. Returns how many."""
        rows = self._db.rows(
            "SELECT id, digest FROM contents WHERE NOT live AND digest NOT NULL "
            "AND NOT EXISTS (SELECT 1 FROM files WHERE files.digest = contents.digest)"
        )
        self.drop(
            ids := [picture for picture, digest in rows if digests is None or digest in digests]
        )
        return len(ids)

    def drop(self, pictures: Ids) -> None:
        """Delete pictures. `empty_trash` deletes the thumbnails later, as this may roll back."""
        ids = listed(pictures)
        with self._db.transaction() as db:
            for table, column in _ROWS_OF_A_PICTURE:
                db.table(table).delete_where(f"{column} {AMONG}", ids)
            for table, column in _ROWS_OF_A_FILE:
                digests_of = f"SELECT digest FROM contents WHERE id {AMONG}"
                db.table(table).delete_where(f"{column} IN ({digests_of})", ids)
            db.execute(f"INSERT INTO trash SELECT digest, page FROM contents WHERE id {AMONG}", ids)
            db.execute(f"UPDATE contents SET digest = NULL, live = 0 WHERE id {AMONG}", ids)
            db.execute(
                "DELETE FROM tracks WHERE digest IN (SELECT digest FROM trash) AND NOT EXISTS "
                "(SELECT 1 FROM contents WHERE contents.digest = tracks.digest)"
            )

    def has_trash(self) -> bool:
        return bool(self._db.value("SELECT 1 FROM trash LIMIT 1"))

    def empty_trash(self) -> None:
        if trash := self._db.rows("SELECT * FROM trash"):
            with self._db.transaction() as db:
                for digest, page in trash:
                    if not self.has(digest, page):
                        self._db.layout.thumbnail(digest, page).unlink(missing_ok=True)
                db.table("trash").delete_where()

    def forget_ids(self, dropped: Ids) -> None:
        with self._db.transaction() as db:
            db.table("contents").delete_where(f"id {AMONG}", listed(dropped))
