"""The parts of pictures that recur, the links between them, and the motifs that they make."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from index.store.clauses import AMONG, Ids, listed
from index.store.database import Tables

_IS_TILED = "EXISTS (SELECT 1 FROM tiles WHERE tiles.picture = contents.id)"


class Part(NamedTuple):
    id: int
    picture: int
    x0: float  # its box, in the picture's working pixels
    y0: float
    x1: float
    y1: float

    @property
    def box(self) -> tuple[float, float, float, float]:
        return self.x0, self.y0, self.x1, self.y1


class MotifRow(NamedTuple):
    motif: int  # from 1, the most widespread first
    picture: int
    x0: int  # its box, in the original's pixels
    y0: int
    x1: int
    y1: int
    score: float


PartLink = tuple[int, int, float]  # the lower id, the higher, and the log-odds of their match
_PARTS = f"SELECT parts.{', '.join(Part._fields)} FROM parts"


class Motifs(Tables):
    def are_wanted(self) -> bool:
        """Whether motifs have ever been looked for."""
        return bool(self._db.rows("SELECT 1 FROM explored LIMIT 1"))

    def are_current(self) -> bool:
        unjoined = self._db.rows("SELECT 1 FROM settings WHERE name = 'unjoined'")
        return not (unjoined or self.unsearched() or self.unexplored())

    def unexplored(self) -> list[int]:
        """The live pictures that have not been looked at, or not since they got tiles."""
        return self._db.column(
            "SELECT id FROM contents LEFT JOIN explored ON picture = id "
            f"WHERE live AND start IS NULL AND (tiled IS NULL OR NOT tiled AND {_IS_TILED})"
        )

    def set_explored(self, picture: int) -> None:
        with self._db.transaction() as db:
            sql = f"REPLACE INTO explored SELECT id, {_IS_TILED} FROM contents WHERE id = ?"
            db.execute(sql, [picture])
            db.execute("UPDATE parts SET searched = 0 WHERE picture = ?", [picture])

    def unsearched(self) -> list[Part]:
        sql = f"{_PARTS} JOIN contents ON picture = contents.id WHERE live AND NOT searched"
        return list(map(Part._make, self._db.rows(f"{sql} ORDER BY parts.id")))

    def set_searched(self, part: int) -> None:
        with self._db.transaction() as db:
            db.execute("UPDATE parts SET searched = 1 WHERE id = ?", [part])

    def parts(self, picture: int | None = None) -> list[Part]:
        rows = (
            self._db.rows(_PARTS)
            if picture is None
            else self._db.rows(f"{_PARTS} WHERE picture = ?", [picture])
        )
        return list(map(Part._make, rows))

    def add_part(self, picture: int, box: Sequence[float]) -> int:
        with self._db.transaction() as db:
            sql = "INSERT INTO parts (picture, x0, y0, x1, y1) VALUES (?, ?, ?, ?, ?)"
            return int(db.execute(sql, [picture, *box]).lastrowid or 0)

    def links(self) -> list[PartLink]:
        return self._db.rows("SELECT a, b, odds FROM part_links")

    def linked_pictures(self, part: int) -> list[int]:
        ends = "SELECT b FROM part_links WHERE a = ? UNION SELECT a FROM part_links WHERE b = ?"
        return self._db.column(f"SELECT picture FROM parts WHERE id IN ({ends})", [part, part])

    def link(self, one: int, other: int, odds: float) -> None:
        with self._db.transaction() as db:
            db.execute(
                "INSERT INTO part_links VALUES (?, ?, ?) "
                "ON CONFLICT (a, b) DO UPDATE SET odds = max(odds, excluded.odds)",
                [*sorted((one, other)), odds],
            )
            db.execute("REPLACE INTO settings VALUES ('unjoined', 1)")

    def replace(self, rows: Iterable[MotifRow]) -> None:
        with self._db.transaction() as db:
            db.execute("DELETE FROM motif_rows")
            db.conn.executemany("INSERT INTO motif_rows VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
            db.execute("DELETE FROM settings WHERE name = 'unjoined'")

    def rows(self, around: Ids | None = None) -> list[MotifRow]:
        """The finds in live pictures: of every motif, or of those that these pictures have."""
        sql, order = "SELECT * FROM motifs", "ORDER BY motif, score DESC, picture, y0, x0"
        if around is None:
            return list(map(MotifRow._make, self._db.rows(f"{sql} {order}")))
        theirs = f"SELECT motif FROM motif_rows WHERE picture {AMONG}"
        rows = self._db.rows(f"{sql} WHERE motif IN ({theirs}) {order}", listed(around))
        return list(map(MotifRow._make, rows))
