"""The links between pictures, and which pictures have been matched for them."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from index.store.database import Tables

Kind = Literal["duplicate", "edit", "scene"]  # strongest first, which is also their order as text
Bond = Literal[
    "plain",
    "a in b",  # a is a small part of b that was not cut from it, as in a collage
    "b in a",
    "stale",  # found by an older format's matching, and kept until its pictures are matched again
]
WAITING, LINKED, CROWDED = range(3)  # a crowded picture has found only its own edits so far
_BOTH_LIVE = (
    "JOIN contents one ON a = one.id JOIN contents other ON b = other.id "
    "WHERE one.live AND other.live"
)


class Link(NamedTuple):
    a: int  # the lower id
    b: int
    kind: Kind
    score: float
    bond: Bond = "plain"


Pair = tuple[int, int]  # the lower id first


class Links(Tables):
    def __len__(self) -> int:
        return int(self._db.value("SELECT count(*) FROM links"))

    def pictures(self, state: int) -> list[int]:
        return self._db.column("SELECT id FROM contents WHERE live AND linked = ?", [state])

    def live(self) -> list[Link]:
        """Those whose pictures are both held by a file or key."""
        return list(map(Link._make, self._db.rows(f"SELECT links.* FROM links {_BOTH_LIVE}")))

    def twins(self) -> list[Pair]:
        """Pictures that look like one frame, and whose files may be duplicates."""
        return self._db.rows(f"SELECT a, b FROM twins {_BOTH_LIVE}")

    def put(self, links: Iterable[Link], twins: Iterable[Pair] = ()) -> None:
        """Of two findings about one pair, the stronger stands."""
        with self._db.transaction() as db:
            db.conn.executemany(
                """INSERT INTO links VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
                kind = min(kind, excluded.kind), score = max(score, excluded.score),
                bond = CASE WHEN excluded.kind < kind THEN excluded.bond
                    WHEN excluded.kind = kind THEN min(bond, excluded.bond) ELSE bond END""",
                links,
            )
            db.conn.executemany("INSERT OR IGNORE INTO twins VALUES (?, ?)", twins)

    def set_state(self, picture: int, state: int) -> None:
        with self._db.transaction() as db:
            for column in "ab":
                db.execute(f"DELETE FROM links WHERE {column} = ? AND bond = 'stale'", [picture])
            db.execute("UPDATE contents SET linked = ? WHERE id = ?", [state, picture])

    def without_miniature(self) -> list[tuple[int, bytes, int | None]]:
        """Each such picture's id, digest and page."""
        lacking = "id NOT IN (SELECT picture FROM miniatures)"
        return self._db.rows(f"SELECT id, digest, page FROM contents WHERE live AND {lacking}")

    def miniatures(self) -> list[tuple[int, bytes]]:
        sql = "SELECT picture, data FROM miniatures JOIN contents ON picture = id WHERE live"
        return self._db.rows(f"{sql} ORDER BY picture")

    def put_miniature(self, row: tuple[int, bytes]) -> None:
        with self._db.transaction() as db:
            db.execute("INSERT OR REPLACE INTO miniatures VALUES (?, ?)", row)
