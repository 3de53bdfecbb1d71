"""The links between pictures, and which pictures have been matched for them."""

from typing import NamedTuple

from index.store.database import Tables


class Link(NamedTuple):
    a: int  # the lower id
    b: int
    kind: str
    score: float


class Links(Tables):
    def __len__(self) -> int:
        return int(self._db.value("SELECT count(*) FROM links"))

    def waiting(self) -> list[int]:
        """The pictures that have not been matched yet."""
        return self._db.column("SELECT id FROM contents WHERE live AND NOT linked")

    def live(self) -> list[Link]:
        """Those whose pictures are both held by a file or key."""
        rows = self._db.rows(
            "SELECT a, b, kind, score FROM links JOIN contents one ON a = one.id "
            "JOIN contents other ON b = other.id WHERE one.live AND other.live"
        )
        return list(map(Link._make, rows))

    def put(self, picture: int, links: list[Link]) -> None:
        """What matching one picture found."""
        with self._db.transaction() as db:
            db.conn.executemany(
                "INSERT INTO links VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE "
                "SET kind = min(kind, excluded.kind), score = max(score, excluded.score)",
                links,
            )
            db.execute("UPDATE contents SET linked = 1 WHERE id = ?", [picture])
