"""The links between pictures, and which pictures have been matched for them."""

from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from index.kinds import Kind
from index.store.clauses import Ids, listed
from index.store.database import Tables

Bond = Literal[
    "plain",
    "a in b",  # a is a small part of b that was not cut from it, as in a collage
    "b in a",
    "stale",  # found by an older format's matching, and kept until its pictures are matched again
]
# A crowded picture has yet to look past its own edits, and a surrounded one past its links.
WAITING, LINKED, CROWDED, SURROUNDED = range(4)
_UNLINKED = f"live AND linked != {LINKED}"  # as its index has it
_BOTH_LIVE = (
    "CROSS JOIN contents one ON a = one.id CROSS JOIN contents other ON b = other.id "
    "WHERE one.live AND other.live"
)
_IS_INSET = "bond IN ('a in b', 'b in a')"
_NO_FRAME = "one.start IS NULL AND other.start IS NULL"


class Link(NamedTuple):
    a: int  # the lower id
    b: int
    kind: Kind
    score: float
    bond: Bond = "plain"
    transform: str | None = None  # JSON: the affine map from a's original pixels to b's
    a_shown: float | None = None  # the share of a that b shows
    b_shown: float | None = None

    def other(self, picture: int) -> int:
        return self.b if picture == self.a else self.a

    def shown(self, picture: int) -> float | None:
        return self.a_shown if picture == self.a else self.b_shown

    @property
    def outer(self) -> int | None:
        """The picture of which the other is a small part."""
        return {"a in b": self.b, "b in a": self.a}.get(self.bond)

    @property
    def collage(self) -> int | None:
        return self.outer if self.kind == "edit" else None


Tie = tuple[int, int, float, bool]  # two pictures, their score, and whether each names the other
Pair = tuple[int, int]  # the lower id first


class Links(Tables):
    def __len__(self) -> int:
        return int(self._db.value("SELECT count(*) FROM links"))

    def pictures(self, state: int) -> list[int]:
        """The ids of the live pictures in this state, which is any but LINKED."""
        return self._db.column(f"SELECT id FROM contents WHERE {_UNLINKED} AND linked = ?", [state])

    def are_current(self) -> bool:
        """Whether every picture has been matched, and all the twins found have been compared."""
        unconfirmed = "SELECT 1 FROM settings WHERE name = 'unconfirmed'"
        return not self._db.rows(
            f"{unconfirmed} UNION ALL SELECT 1 FROM contents WHERE {_UNLINKED} LIMIT 1"
        )

    def set_confirmed(self) -> None:
        with self._db.transaction() as db:
            db.table("settings").delete_where("name = 'unconfirmed'")

    def around(self, pictures: Ids) -> list[Link]:
        """The links between live pictures that have any of these pictures at an end."""
        among = "FROM json_each(?) ids CROSS JOIN links ON {} = ids.value"
        sql = " UNION ".join(f"SELECT links.* {among.format(end)} {_BOTH_LIVE}" for end in "ab")
        return list(map(Link._make, self._db.rows(sql, 2 * listed(pictures))))

    def live(self, loosest: Kind = "scene") -> list[Link]:
        """The links whose pictures are both held by a file or key."""
        sql = f"SELECT links.* FROM links {_BOTH_LIVE} AND kind <= ?"
        return list(map(Link._make, self._db.rows(sql, [loosest])))

    def insets(self, loosest: Kind) -> list[Link]:
        """Those of the `live` links in which one picture is a small part of the other."""
        sql = f"SELECT links.* FROM links {_BOTH_LIVE} AND kind <= ? AND {_IS_INSET}"
        return list(map(Link._make, self._db.rows(sql, [loosest])))

    def plain(self, kind: Kind) -> str:
        """The ends of every other link of a kind, live or not, between commas: rows are slow."""
        sql = f"SELECT group_concat(a || ',' || b) FROM links WHERE kind = ? AND NOT {_IS_INSET}"
        return self._db.value(sql, [kind]) or ""

    def twins(self) -> list[Pair]:
        """Pictures that look like one frame, and whose files may be duplicates. No video is."""
        return self._db.rows(f"SELECT a, b FROM twins {_BOTH_LIVE} AND {_NO_FRAME}")

    def put(self, links: Iterable[Link], twins: Iterable[Pair] = ()) -> None:
        """Store links and twins. Where a pair already has a link, the stronger one stands."""
        with self._db.transaction() as db:
            db.conn.executemany(
                """INSERT INTO links VALUES (?, ?, ?, ?, ?, ?, ?, ?)
                ON CONFLICT (a, b) DO UPDATE SET
                (kind, score, transform, a_shown, b_shown) = (excluded.kind, excluded.score,
                    excluded.transform, excluded.a_shown, excluded.b_shown),
                bond = iif(excluded.kind = kind, min(bond, excluded.bond), excluded.bond)
                WHERE bond = 'stale' OR (excluded.kind, -excluded.score) < (kind, -score)
                    OR excluded.kind = kind AND excluded.bond < bond""",
                links,
            )
            if db.conn.executemany("INSERT OR IGNORE INTO twins VALUES (?, ?)", twins).rowcount > 0:
                db.table("settings").insert({"name": "unconfirmed", "value": 1}, replace=True)

    def put_leads(self, picture: int, leads: Mapping[int, float]) -> None:
        """Store a picture's leads: the neighbours that matched it too weakly for a link."""
        with self._db.transaction() as db:
            rows = ({"picture": picture, "other": one, "score": leads[one]} for one in leads)
            db.table("leads").insert_all(rows, replace=True)

    def ties(self, pictures: Ids) -> list[Tie]:
        """These pictures' leads and links, leaving out links to or from a small part."""
        return self._db.rows(
            """WITH ends AS (SELECT value FROM json_each(?))
            SELECT one, other, max(score), sum(sides) > 1 FROM (
                SELECT a one, b other, score, 2 sides FROM links WHERE a IN ends AND bond = 'plain'
                UNION ALL SELECT b, a, score, 2 FROM links WHERE b IN ends AND bond = 'plain'
                UNION ALL SELECT picture, other, score, 1 FROM leads WHERE picture IN ends
                UNION ALL SELECT other, picture, score, 1 FROM leads WHERE other IN ends
            ) GROUP BY one, other""",
            listed(pictures),
        )

    def set_state(self, picture: int, state: int) -> None:
        with self._db.transaction() as db:
            for column in "ab":
                db.table("links").delete_where(f"{column} = ? AND bond = 'stale'", [picture])
            db.execute("UPDATE contents SET linked = ? WHERE id = ?", [state, picture])

    def without_miniature(self) -> list[tuple[int, bytes, int | None]]:
        """The id, digest and page of each live picture that has no miniature."""
        lacking = "id NOT IN (SELECT picture FROM miniatures)"
        return self._db.rows(f"SELECT id, digest, page FROM contents WHERE live AND {lacking}")

    def miniatures(self) -> list[tuple[int, bytes]]:
        sql = "SELECT picture, data FROM miniatures JOIN contents ON picture = id WHERE live"
        return self._db.rows(f"{sql} ORDER BY picture")

    def put_miniature(self, row: tuple[int, bytes]) -> None:
        with self._db.transaction() as db:
            db.table("miniatures").insert({"picture": row[0], "data": row[1]}, replace=True)
