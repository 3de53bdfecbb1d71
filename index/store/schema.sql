-- The newest format. docs/format.md describes each table, and migrations.py brings older ones here.

CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE roots (path BLOB PRIMARY KEY) WITHOUT ROWID;

CREATE TABLE places (
    path BLOB PRIMARY KEY,
    volume INTEGER NOT NULL,
    inode INTEGER NOT NULL,
    mounted INTEGER NOT NULL
) WITHOUT ROWID;

CREATE TABLE files (
    path BLOB PRIMARY KEY,
    state TEXT NOT NULL CHECK (state IN ('indexed', 'added', 'gone', 'failed', 'raw', 'other')),
    size INTEGER,
    modified INTEGER,
    changed INTEGER,
    digest BLOB,
    reason TEXT
) WITHOUT ROWID;
CREATE INDEX files_by_digest ON files (digest);

-- Ids are never used twice: shards cover ranges of them.
CREATE TABLE contents (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    digest BLOB,
    page INTEGER,
    width INTEGER NOT NULL,
    height INTEGER NOT NULL,
    live INTEGER NOT NULL DEFAULT 0,
    linked INTEGER NOT NULL DEFAULT 0,
    start REAL,
    stop REAL
);
CREATE INDEX contents_by_digest ON contents (digest);
CREATE INDEX contents_hidden ON contents (id) WHERE NOT live;
CREATE INDEX contents_unlinked ON contents (linked) WHERE live AND linked != 1;

-- The owner is a file's digest, a key, or the path of a file whose sidecars or name add to it.
CREATE TABLE captures (
    owner BLOB PRIMARY KEY,
    taken TEXT,
    clock INTEGER,
    zone INTEGER,
    latitude REAL,
    longitude REAL,
    camera TEXT,
    data TEXT,
    taken_from TEXT,
    title TEXT,
    caption TEXT,
    keywords TEXT,
    rating INTEGER,
    duration REAL,
    basis BLOB
) WITHOUT ROWID;

CREATE TABLE graphs (id INTEGER PRIMARY KEY, data BLOB NOT NULL);

CREATE TABLE region_rows (
    picture INTEGER NOT NULL,
    region INTEGER NOT NULL,
    x INTEGER NOT NULL,
    y INTEGER NOT NULL,
    hue INTEGER NOT NULL,
    saturation INTEGER NOT NULL,
    length INTEGER NOT NULL,
    width INTEGER NOT NULL,
    PRIMARY KEY (picture, region)
) WITHOUT ROWID;

CREATE TABLE embeddings (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    picture INTEGER NOT NULL UNIQUE,
    vector BLOB NOT NULL
);

CREATE TABLE tokens (picture INTEGER PRIMARY KEY, data BLOB NOT NULL);

CREATE TABLE detailed (path BLOB PRIMARY KEY) WITHOUT ROWID;

CREATE TABLE videoless (path BLOB PRIMARY KEY) WITHOUT ROWID;

CREATE TABLE undescribed (path BLOB PRIMARY KEY) WITHOUT ROWID;

CREATE TABLE tracks (
    digest BLOB NOT NULL,
    start INTEGER NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (digest, start)
);

CREATE TABLE tiles (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    picture INTEGER NOT NULL,
    x0 REAL NOT NULL,
    y0 REAL NOT NULL,
    x1 REAL NOT NULL,
    y1 REAL NOT NULL,
    data BLOB NOT NULL,
    plate BLOB NOT NULL
);
CREATE INDEX tiles_by_picture ON tiles (picture);

CREATE TABLE links (
    a INTEGER NOT NULL,
    b INTEGER NOT NULL,
    kind TEXT NOT NULL CHECK (kind IN ('duplicate', 'edit', 'scene')),
    score REAL NOT NULL,
    bond TEXT NOT NULL CHECK (bond IN ('plain', 'a in b', 'b in a', 'stale')),
    transform TEXT,
    a_shown REAL,
    b_shown REAL,
    PRIMARY KEY (a, b)
) WITHOUT ROWID;
CREATE INDEX links_by_b ON links (b);

CREATE TABLE twins (a INTEGER NOT NULL, b INTEGER NOT NULL, PRIMARY KEY (a, b)) WITHOUT ROWID;
CREATE INDEX twins_by_b ON twins (b);

CREATE TABLE leads (
    picture INTEGER NOT NULL,
    other INTEGER NOT NULL,
    score REAL NOT NULL,
    PRIMARY KEY (picture, other)
) WITHOUT ROWID;
CREATE INDEX leads_by_other ON leads (other);

CREATE TABLE miniatures (picture INTEGER PRIMARY KEY, data BLOB NOT NULL);

CREATE TABLE facts (
    digest BLOB PRIMARY KEY,
    frames INTEGER NOT NULL,
    lossy_bytes INTEGER NOT NULL,
    parts TEXT NOT NULL,
    fingerprint BLOB NOT NULL
);

CREATE TABLE verdicts (
    source BLOB NOT NULL,
    copy BLOB NOT NULL,
    gap REAL NOT NULL,
    contained INTEGER NOT NULL,
    PRIMARY KEY (source, copy)
) WITHOUT ROWID;
CREATE INDEX verdicts_by_copy ON verdicts (copy);

CREATE TABLE inspections (digest BLOB PRIMARY KEY, damage TEXT) WITHOUT ROWID;

CREATE TABLE explored (picture INTEGER PRIMARY KEY, tiled INTEGER NOT NULL);

CREATE TABLE parts (
    id INTEGER PRIMARY KEY,
    picture INTEGER NOT NULL,
    x0 REAL NOT NULL,
    y0 REAL NOT NULL,
    x1 REAL NOT NULL,
    y1 REAL NOT NULL,
    searched INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX parts_by_picture ON parts (picture);

CREATE TABLE part_links (
    a INTEGER NOT NULL,
    b INTEGER NOT NULL,
    odds REAL NOT NULL,
    PRIMARY KEY (a, b)
) WITHOUT ROWID;
CREATE INDEX part_links_by_b ON part_links (b);
CREATE TRIGGER part_deleted AFTER DELETE ON parts BEGIN
    DELETE FROM part_links WHERE a = old.id OR b = old.id;
    REPLACE INTO settings VALUES ('unjoined', 1);
END;

CREATE TABLE motif_rows (
    motif INTEGER NOT NULL,
    picture INTEGER NOT NULL,
    x0 INTEGER NOT NULL,
    y0 INTEGER NOT NULL,
    x1 INTEGER NOT NULL,
    y1 INTEGER NOT NULL,
    score REAL NOT NULL
);
CREATE INDEX motif_rows_by_motif ON motif_rows (motif);
CREATE INDEX motif_rows_by_picture ON motif_rows (picture);

CREATE VIEW motifs AS
SELECT motif, picture, x0, y0, x1, y1, score
FROM motif_rows JOIN contents ON picture = id WHERE live;

CREATE TABLE trash (digest BLOB NOT NULL, page INTEGER);

CREATE TABLE shards (
    name TEXT PRIMARY KEY,
    family TEXT NOT NULL,
    first INTEGER NOT NULL,
    last INTEGER NOT NULL,
    pictures INTEGER NOT NULL,
    files TEXT NOT NULL
) WITHOUT ROWID;

-- A picture is live, and can be a hit, while some file holds it.
CREATE TRIGGER file_inserted AFTER INSERT ON files WHEN new.state IN ('indexed', 'added') BEGIN
    UPDATE contents SET live = 1 WHERE digest = new.digest;
END;
CREATE TRIGGER file_updated AFTER UPDATE ON files BEGIN
    UPDATE contents SET live = EXISTS (
        SELECT 1 FROM files WHERE digest = contents.digest AND state IN ('indexed', 'added')
    ) WHERE digest IN (old.digest, new.digest);
END;
CREATE TRIGGER file_deleted AFTER DELETE ON files BEGIN
    UPDATE contents SET live = EXISTS (
        SELECT 1 FROM files WHERE digest = contents.digest AND state IN ('indexed', 'added')
    ) WHERE digest = old.digest;
END;

CREATE VIEW holdings AS
SELECT contents.id, path, page, width, height, contents.digest, state, size, modified, changed,
    start, stop, taken, latitude, longitude, camera, data, taken_from, title, caption, keywords,
    rating, duration, clock, zone,
    start IS NULL OR contents.id = (
        SELECT min(id) FROM contents other WHERE other.digest = files.digest
    ) AS listed
FROM files JOIN contents USING (digest)
LEFT JOIN captures
    ON owner = coalesce((SELECT owner FROM captures WHERE owner = path), files.digest)
WHERE state IN ('indexed', 'added');

CREATE VIEW pictures AS
SELECT id, CAST(path AS TEXT) AS path, iif(page > 0, page, NULL) AS page, width, height,
    lower(hex(digest)) AS digest, taken, latitude, longitude, camera, data, taken_from, title,
    caption, keywords, rating, duration, iif(page < 0, (-1 - page) / 1000.0, NULL) AS time,
    start, stop
FROM holdings;

CREATE VIEW regions AS
SELECT picture, region, x, y, hue, saturation / 100.0 AS saturation, length, width
FROM region_rows;
