"""What reading files in full has shown, kept by their content so that it is done once."""

import math

from index.facts import Facts
from index.store.database import Tables


class Verdicts(Tables):
    def facts(self, digest: bytes) -> Facts | None:
        rows = self._db.rows("SELECT * FROM facts WHERE digest = ?", [digest])
        return Facts(*rows[0][1:]) if rows else None

    def gap(self, kept: bytes, spare: bytes) -> float | None:
        """Infinite unless the first file has all that the second shows; None until compared."""
        return self._db.value(
            "SELECT gap FROM verdicts WHERE kept = ? AND spare = ?", [kept, spare]
        )

    def put_facts(self, digest: bytes, facts: Facts) -> None:
        with self._db.transaction() as db:
            db.execute(
                "INSERT OR REPLACE INTO facts VALUES (?, ?, ?, ?, ?, ?, ?)", [digest, *facts]
            )

    def put(self, kept: bytes, spare: bytes, gap: float) -> None:
        """A duplicate's pictures are linked too, page by page."""
        with self._db.transaction() as db:
            db.execute("INSERT OR REPLACE INTO verdicts VALUES (?, ?, ?)", [kept, spare, gap])
            db.execute(
                """INSERT INTO links
                SELECT min(one.id, other.id), max(one.id, other.id), 'duplicate', 1, 'plain'
                FROM contents one JOIN contents other ON one.page IS other.page
                WHERE one.digest = ? AND other.digest = ? AND ?
                ON CONFLICT DO UPDATE SET kind = 'duplicate', bond = 'plain'""",
                [kept, spare, math.isfinite(gap)],
            )
