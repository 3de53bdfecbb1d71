"""The close analyses of large pictures."""

from collections.abc import Iterator
from typing import NamedTuple

from index.store.clauses import AMONG, Ids, listed
from index.store.database import Tables
from index.store.pictures import packed_graphs


class Tile(NamedTuple):
    x0: float  # its box, in the working pixels of the whole picture
    y0: float
    x1: float
    y1: float
    data: bytes  # its packed graph
    plate: bytes  # a small JPEG, on which a match is checked


class Tiles(Tables):
    def __len__(self) -> int:
        return int(self._db.value("SELECT count(*) FROM tiles"))

    def owners(self) -> list[tuple[int, int]]:
        """Each tile's id, and its picture."""
        return self._db.rows("SELECT id, picture FROM tiles")

    def packed(self, ids: Ids) -> Iterator[tuple[int, bytes]]:
        return packed_graphs(self._db, "tiles", ids)

    def boxes(self, ids: Ids) -> dict[int, list[float]]:
        rows = self._db.rows(f"SELECT id, x0, y0, x1, y1 FROM tiles WHERE id {AMONG}", listed(ids))
        return {tile: box for tile, *box in rows}

    def of(self, picture: int) -> list[Tile]:
        sql = f"SELECT {', '.join(Tile._fields)} FROM tiles WHERE picture = ?"
        return list(map(Tile._make, self._db.rows(sql, [picture])))

    def put(self, picture: int, tiles: list[Tile]) -> None:
        """Store a picture's tiles, unless it already has some."""
        self._db.require_current_boundaries()
        if not self._db.value("SELECT 1 FROM tiles WHERE picture = ? LIMIT 1", [picture]):
            with self._db.transaction() as db:
                db.table("tiles").insert_all({"picture": picture, **one._asdict()} for one in tiles)

    def repack(self, tile: int, packed: bytes) -> None:
        with self._db.transaction() as db:
            db.table("tiles").update(tile, {"data": packed})

    def drop(self, pictures: Ids) -> None:
        with self._db.transaction() as db:
            db.table("tiles").delete_where(f"picture {AMONG}", listed(pictures))
