"""What reading files in full has shown, kept by their content so that it is done once."""

import json
import math

from index.facts import Facts
from index.store.database import Tables


class Verdicts(Tables):
    def facts(self, digest: bytes) -> Facts | None:
        sql = "SELECT frames, lossy_bytes, parts, fingerprint FROM facts WHERE digest = ?"
        for frames, lossy_bytes, parts, fingerprint in self._db.rows(sql, [digest]):
            return Facts(frames, lossy_bytes, frozenset(map(tuple, json.loads(parts))), fingerprint)
        return None

    def gaps(self, digest: bytes) -> dict[bytes, float]:
        """The gap from this file to each that it has been compared with, by digest.

        A gap is finite where this file's picture came from the other's.
        """
        return dict(self._db.rows("SELECT source, gap FROM verdicts WHERE copy = ?", [digest]))

    def duplicates(self, picture: int) -> list[int]:
        """The ids of a picture's copies, its sources, and their copies.

        The relation is not followed further: one small copy may pass for two unlike sources.
        """
        return self._db.column(
            """WITH one AS (SELECT digest, page FROM contents WHERE id = ?1),
            sources(digest) AS (SELECT digest FROM one
                UNION SELECT source FROM verdicts, one WHERE copy = digest AND contained),
            alike AS (SELECT digest FROM sources
                UNION SELECT copy FROM sources CROSS JOIN verdicts ON source = digest AND contained)
            SELECT id FROM alike CROSS JOIN contents USING (digest)
            WHERE page IS (SELECT page FROM one) AND live AND id != ?1""",
            [picture],
        )

    def put_facts(self, digest: bytes, facts: Facts) -> None:
        row = facts._asdict() | {"digest": digest, "parts": json.dumps(sorted(facts.parts))}
        with self._db.transaction() as db:
            db.table("facts").insert(row, replace=True)

    def put(self, source: bytes, copy: bytes, gap: float, contained: bool) -> None:
        """Store a comparison of two files. If `copy` came from `source`, link their pages too."""
        pages = """FROM contents a JOIN contents b ON a.page IS b.page AND a.id < b.id
            WHERE a.digest IN (?1, ?2) AND b.digest IN (?1, ?2)"""
        with self._db.transaction() as db:
            row = {"source": source, "copy": copy, "gap": gap, "contained": contained}
            db.table("verdicts").insert(row, replace=True)
            if math.isfinite(gap):
                db.execute(f"INSERT OR IGNORE INTO twins SELECT a.id, b.id {pages}", [source, copy])
                db.execute(
                    f"""INSERT OR {"REPLACE" if contained else "IGNORE"} INTO links
                    SELECT a.id, b.id, ?3, 1, 'plain', json_array(
                        json_array(round(1.0 * b.width / a.width, 5), 0, 0),
                        json_array(0, round(1.0 * b.height / a.height, 5), 0)
                    ), 1, 1 {pages}""",
                    [source, copy, "duplicate" if contained else "edit"],
                )
