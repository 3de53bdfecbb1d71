"""From each released format to the next. No step needs an original file."""

import sqlite3
from dataclasses import dataclass

from index.progress import Progress, quiet

FORMAT_1_CODEBOOK = "fde49cac9b3ceb7b"  # the only codebook that format 1 was written with
# The only boundary networks that format 2 was written with.
FORMAT_2_BOUNDARIES = "7ba795a9996509f8"


@dataclass(frozen=True, slots=True)
class Migration:
    changes: tuple[str, ...]  # every table and view that it writes, or that a new view reads
    statements: tuple[str, ...]
    drops: tuple[str, ...] = ()  # tables whose rows it does not need


# The first takes format 1 to format 2. Once its format is released, a step never changes.
MIGRATIONS = (
    Migration(
        changes=("settings", "files", "contents", "holdings", "pictures", "links"),
        statements=(
            f"INSERT INTO settings VALUES ('codebook', '{FORMAT_1_CODEBOOK}')",
            "DROP VIEW holdings",
            """CREATE TABLE captures (
                owner BLOB PRIMARY KEY,
                taken TEXT,
                clock INTEGER,
                zone INTEGER,
                latitude REAL,
                longitude REAL,
                camera TEXT,
                data TEXT
            ) WITHOUT ROWID""",
            """CREATE VIEW holdings AS
            SELECT contents.id, path, page, width, height, contents.digest, state,
                size, modified, changed, taken, latitude, longitude, camera, data, clock, zone
            FROM files JOIN contents USING (digest)
            LEFT JOIN captures ON owner = iif(state = 'added', path, files.digest)
            WHERE state IN ('indexed', 'added')""",
            "DROP VIEW pictures",
            """CREATE VIEW pictures AS
            SELECT id, CAST(path AS TEXT) AS path, page, width, height,
                lower(hex(digest)) AS digest,
                taken, latitude, longitude, camera, data
            FROM holdings""",
            "CREATE INDEX contents_unlinked ON contents (linked) WHERE live AND linked != 1",
            # Format 1 confirmed no duplicate, and took overlays for scenes: all are matched again.
            "UPDATE contents SET linked = 0",
            "DROP INDEX links_by_b",
            "ALTER TABLE links RENAME TO old_links",
            """CREATE TABLE links (
                a INTEGER NOT NULL,
                b INTEGER NOT NULL,
                kind TEXT NOT NULL CHECK (kind IN ('duplicate', 'edit', 'scene')),
                score REAL NOT NULL,
                bond TEXT NOT NULL CHECK (bond IN ('plain', 'a in b', 'b in a', 'stale')),
                transform TEXT,
                a_shown REAL,
                b_shown REAL,
                PRIMARY KEY (a, b)
            ) WITHOUT ROWID""",
            "CREATE INDEX links_by_b ON links (b)",
            """CREATE TABLE twins
            (a INTEGER NOT NULL, b INTEGER NOT NULL, PRIMARY KEY (a, b)) WITHOUT ROWID""",
            """CREATE TABLE leads (
                picture INTEGER NOT NULL,
                other INTEGER NOT NULL,
                score REAL NOT NULL,
                PRIMARY KEY (picture, other)
            ) WITHOUT ROWID""",
            "CREATE INDEX leads_by_other ON leads (other)",
            "CREATE TABLE miniatures (picture INTEGER PRIMARY KEY, data BLOB NOT NULL)",
            """CREATE TABLE facts (
                digest BLOB PRIMARY KEY,
                frames INTEGER NOT NULL,
                loss REAL NOT NULL,
                deep INTEGER NOT NULL,
                profiled INTEGER NOT NULL,
                metadata INTEGER NOT NULL,
                fingerprint BLOB NOT NULL
            )""",
            """CREATE TABLE verdicts (
                kept BLOB NOT NULL,
                spare BLOB NOT NULL,
                gap REAL NOT NULL,
                PRIMARY KEY (kept, spare)
            ) WITHOUT ROWID""",
            "CREATE INDEX verdicts_by_spare ON verdicts (spare)",
            "CREATE INDEX twins_by_b ON twins (b)",
            """INSERT INTO links (a, b, kind, score, bond)
            SELECT a, b, replace(kind, 'duplicate', 'edit'), score, 'stale' FROM old_links""",
            "DROP TABLE old_links",
            """CREATE TABLE places (
                path BLOB PRIMARY KEY,
                volume INTEGER NOT NULL,
                inode INTEGER NOT NULL,
                mounted INTEGER NOT NULL
            ) WITHOUT ROWID""",
            "CREATE TABLE trash (digest BLOB NOT NULL, page INTEGER)",
            "CREATE TABLE detailed (path BLOB PRIMARY KEY) WITHOUT ROWID",
            """CREATE TABLE tiles (
                id INTEGER PRIMARY KEY AUTOINCREMENT,
                picture INTEGER NOT NULL,
                x0 REAL NOT NULL,
                y0 REAL NOT NULL,
                x1 REAL NOT NULL,
                y1 REAL NOT NULL,
                data BLOB NOT NULL,
                plate BLOB NOT NULL
            )""",
            "CREATE INDEX tiles_by_picture ON tiles (picture)",
        ),
    ),
    Migration(
        changes=("settings", "links", "files", "contents", "captures", "holdings", "pictures"),
        drops=("facts", "verdicts"),
        statements=(
            f"INSERT INTO settings VALUES ('boundaries', '{FORMAT_2_BOUNDARIES}')",
            # Format 2 compared only pixels, so its duplicates are all compared again.
            "UPDATE links SET kind = 'edit' WHERE kind = 'duplicate'",
            "INSERT OR IGNORE INTO settings SELECT 'unconfirmed', 1 FROM twins LIMIT 1",
            "DROP TABLE facts",
            "DROP TABLE verdicts",
            """CREATE TABLE facts (
                digest BLOB PRIMARY KEY,
                frames INTEGER NOT NULL,
                lossy_bytes INTEGER NOT NULL,
                parts TEXT NOT NULL,
                fingerprint BLOB NOT NULL
            )""",
            """CREATE TABLE verdicts (
                source BLOB NOT NULL,
                copy BLOB NOT NULL,
                gap REAL NOT NULL,
                contained INTEGER NOT NULL,
                PRIMARY KEY (source, copy)
            ) WITHOUT ROWID""",
            "CREATE INDEX verdicts_by_copy ON verdicts (copy)",
            "CREATE TABLE inspections (digest BLOB PRIMARY KEY, damage TEXT) WITHOUT ROWID",
            "CREATE TABLE tokens (picture INTEGER PRIMARY KEY, data BLOB NOT NULL)",
            "ALTER TABLE captures ADD taken_from TEXT",
            "ALTER TABLE captures ADD title TEXT",
            "ALTER TABLE captures ADD caption TEXT",
            "ALTER TABLE captures ADD keywords TEXT",
            "ALTER TABLE captures ADD rating INTEGER",
            "ALTER TABLE captures ADD duration REAL",
            "ALTER TABLE captures ADD basis BLOB",
            "ALTER TABLE contents ADD start REAL",
            "ALTER TABLE contents ADD stop REAL",
            "UPDATE captures SET taken_from = 'exif' WHERE taken NOT NULL AND owner IN "
            "(SELECT digest FROM contents)",
            "CREATE TABLE videoless (path BLOB PRIMARY KEY) WITHOUT ROWID",
            "CREATE TABLE undescribed (path BLOB PRIMARY KEY) WITHOUT ROWID",
            """CREATE TABLE tracks (
                digest BLOB NOT NULL,
                start INTEGER NOT NULL,
                data BLOB NOT NULL,
                PRIMARY KEY (digest, start)
            )""",
            "DROP VIEW pictures",
            "DROP VIEW holdings",
            """CREATE VIEW holdings AS
            SELECT contents.id, path, page, width, height, contents.digest, state,
                size, modified, changed, start, stop,
                taken, latitude, longitude, camera, data, taken_from, title,
                caption, keywords, rating, duration, clock, zone,
                start IS NULL OR contents.id = (
                    SELECT min(id) FROM contents other WHERE other.digest = files.digest
                ) AS listed
            FROM files JOIN contents USING (digest)
            LEFT JOIN captures
                ON owner = coalesce((SELECT owner FROM captures WHERE owner = path), files.digest)
            WHERE state IN ('indexed', 'added')""",
            """CREATE VIEW pictures AS
            SELECT id, CAST(path AS TEXT) AS path, iif(page > 0, page, NULL) AS page,
                width, height,
                lower(hex(digest)) AS digest, taken, latitude, longitude, camera, data,
                taken_from, title, caption, keywords, rating, duration,
                iif(page < 0, (-1 - page) / 1000.0, NULL) AS time, start, stop
            FROM holdings""",
            "CREATE TABLE explored (picture INTEGER PRIMARY KEY, tiled INTEGER NOT NULL)",
            """CREATE TABLE parts (
                id INTEGER PRIMARY KEY,
                picture INTEGER NOT NULL,
                x0 REAL NOT NULL,
                y0 REAL NOT NULL,
                x1 REAL NOT NULL,
                y1 REAL NOT NULL,
                searched INTEGER NOT NULL DEFAULT 0
            )""",
            "CREATE INDEX parts_by_picture ON parts (picture)",
            """CREATE TABLE part_links (
                a INTEGER NOT NULL,
                b INTEGER NOT NULL,
                odds REAL NOT NULL,
                PRIMARY KEY (a, b)
            ) WITHOUT ROWID""",
            "CREATE INDEX part_links_by_b ON part_links (b)",
            """CREATE TRIGGER part_deleted AFTER DELETE ON parts BEGIN
                DELETE FROM part_links WHERE a = old.id OR b = old.id;
                REPLACE INTO settings VALUES ('unjoined', 1);
            END""",
            """CREATE TABLE motif_rows (
                motif INTEGER NOT NULL,
                picture INTEGER NOT NULL,
                x0 INTEGER NOT NULL,
                y0 INTEGER NOT NULL,
                x1 INTEGER NOT NULL,
                y1 INTEGER NOT NULL,
                score REAL NOT NULL
            )""",
            "CREATE INDEX motif_rows_by_motif ON motif_rows (motif)",
            "CREATE INDEX motif_rows_by_picture ON motif_rows (picture)",
            """CREATE VIEW motifs AS
            SELECT motif, picture, x0, y0, x1, y1, score
            FROM motif_rows JOIN contents ON picture = id WHERE live""",
        ),
    ),
)
FORMAT_VERSION = len(MIGRATIONS) + 1


def format_version(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def migrate(connection: sqlite3.Connection, progress: Progress) -> None:
    """Bring a database to the newest format.

    Each step is one transaction with its new number, so a kill leaves one format or the next.
    """
    while (version := format_version(connection)) < FORMAT_VERSION:
        statements = (*MIGRATIONS[version - 1].statements, f"PRAGMA user_version = {version + 1}")
        with connection:
            connection.execute("BEGIN IMMEDIATE")
            for done, statement in enumerate(statements, 1):
                connection.execute(statement)
                progress(f"Upgrading to format {version + 1}", done, len(statements))


def build_overlay(scratch: sqlite3.Connection, address: str) -> None:
    """Make an empty database read as the one at `address` would after its migrations.

    What they change is copied and migrated. SQLite looks for every other table, such as the
    graphs, in the attached file, which is not written to.
    """
    scratch.execute("ATTACH ? AS stored", [address])
    with scratch:
        scratch.execute("BEGIN")
        (version,) = scratch.execute("PRAGMA stored.user_version").fetchone()
        changed = {name for step in MIGRATIONS[version - 1 :] for name in step.changes}
        dropped = {name for step in MIGRATIONS[version - 1 :] for name in step.drops}
        sql = "SELECT type, tbl_name, sql FROM stored.sqlite_master WHERE sql NOT NULL"
        for kind, name, definition in scratch.execute(f"{sql} ORDER BY type != 'table'").fetchall():
            if name in changed | dropped:
                scratch.execute(definition)
                if kind == "table" and name in changed:
                    scratch.execute(f"INSERT INTO main.{name} SELECT * FROM stored.{name}")
        scratch.execute(f"PRAGMA user_version = {version}")
    migrate(scratch, quiet)
