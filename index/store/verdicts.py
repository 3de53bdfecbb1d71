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

    def duplicates(self, picture: int) -> list[int]:
        """Its spares, its keepers and theirs. One small spare may pass for two unlike keepers."""
        return self._db.column(
            """WITH one AS (SELECT digest, page FROM contents WHERE id = ?1),
            keepers(digest) AS (SELECT digest FROM one
                UNION SELECT kept FROM verdicts, one WHERE spare = digest AND gap < ?2),
            alike AS (SELECT digest FROM keepers
                UNION SELECT spare FROM keepers CROSS JOIN verdicts ON kept = digest WHERE gap < ?2)
            SELECT id FROM alike CROSS JOIN contents USING (digest)
            WHERE page IS (SELECT page FROM one) AND live AND id != ?1""",
            [picture, math.inf],
        )

    def put_facts(self, digest: bytes, facts: Facts) -> None:
        with self._db.transaction() as db:
            db.execute(
                "INSERT OR REPLACE INTO facts VALUES (?, ?, ?, ?, ?, ?, ?)", [digest, *facts]
            )

    def put(self, kept: bytes, spare: bytes, gap: float) -> None:
        """A duplicate's pictures are linked too, page by page, and are twins."""
        pages = """FROM contents a JOIN contents b ON a.page IS b.page AND a.id < b.id
            WHERE a.digest IN (?1, ?2) AND b.digest IN (?1, ?2)"""
        with self._db.transaction() as db:
            db.execute("INSERT OR REPLACE INTO verdicts VALUES (?, ?, ?)", [kept, spare, gap])
            if math.isfinite(gap):
                db.execute(f"INSERT OR IGNORE INTO twins SELECT a.id, b.id {pages}", [kept, spare])
                db.execute(
                    f"""INSERT OR REPLACE INTO links
                    SELECT a.id, b.id, 'duplicate', 1, 'plain', json_array(
                        json_array(round(1.0 * b.width / a.width, 5), 0, 0),
                        json_array(0, round(1.0 * b.height / a.height, 5), 0)
                    ), 1, 1 {pages}""",
                    [kept, spare],
                )
