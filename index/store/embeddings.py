"""A collection's model, and its pictures' embeddings. All of them are that one model's."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from index.store.clauses import AMONG, Ids, listed
from index.store.database import Tables

if TYPE_CHECKING:
    from graphs.arrays import Floats


class Model(NamedTuple):
    """What a collection remembers of its model."""

    source: str  # a name, or the absolute path of a folder
    identity: str | None  # of its weights; format 1 did not record it, and the next `index` does


def embedding_bytes(vector: Floats) -> bytes:
    return vector.astype("<f2").tobytes()


def embedding_vector(data: bytes) -> Floats:
    import numpy as np

    return np.frombuffer(data, "<f2").astype(np.float32)


class Embeddings(Tables):
    def __len__(self) -> int:
        return int(self._db.value("SELECT count(*) FROM embeddings"))

    def model(self) -> Model | None:
        settings = dict(self._db.rows("SELECT name, value FROM settings"))
        return Model(settings["model"], settings.get("weights")) if "model" in settings else None

    def set_model(self, model: Model, keep: bool) -> None:
        """Unless the embeddings are to be kept, they go in the same step, with their shards."""
        rows = [{"name": "model", "value": model.source}]
        rows += [{"name": "weights", "value": model.identity}] if model.identity else []
        with self._db.transaction() as db:
            db.execute("DELETE FROM settings WHERE name IN ('model', 'weights')")
            db.table("settings").insert_all(rows)
            if not keep:
                db.execute("DELETE FROM embeddings")
                db.execute("DELETE FROM shards WHERE family = 'model'")

    def of(self, pictures: Ids) -> dict[int, Floats]:
        sql = f"SELECT picture, vector FROM embeddings WHERE picture {AMONG}"
        rows = self._db.rows(sql, listed(pictures))
        return {picture: embedding_vector(data) for picture, data in rows}

    def put(self, picture: int, vector: Floats) -> None:
        with self._db.transaction() as db:
            sql = "INSERT OR IGNORE INTO embeddings (picture, vector) VALUES (?, ?)"
            db.execute(sql, [picture, embedding_bytes(vector)])
