"""A collection's model, and its pictures' embeddings. All of them are that one model's."""

from typing import TYPE_CHECKING, NamedTuple

from index.store.clauses import AMONG, Ids, listed
from index.store.database import Tables

if TYPE_CHECKING:
    from graphs.arrays import Floats


class Model(NamedTuple):
    """What a collection remembers of its model."""

    source: str  # a name, or the absolute path of a folder
    identity: str | None  # of its weights; format 1 did not record it, and the next `index` does


class Embedding(NamedTuple):
    vector: Floats
    tokens: bytes | None = None  # its patches' embeddings, packed, from a model that reads words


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
        """Record the model. Unless `keep`, delete the embeddings and their shards with it."""
        rows = [{"name": "model", "value": model.source}]
        rows += [{"name": "weights", "value": model.identity}] if model.identity else []
        with self._db.transaction() as db:
            db.table("settings").delete_where("name IN ('model', 'weights', 'tokenless')")
            db.table("settings").insert_all(rows)
            if not keep:
                db.table("embeddings").delete_where()
                db.table("tokens").delete_where()
                db.table("shards").delete_where("family = 'model'")

    def of(self, pictures: Ids) -> dict[int, Floats]:
        sql = f"SELECT picture, vector FROM embeddings WHERE picture {AMONG}"
        rows = self._db.rows(sql, listed(pictures))
        return {picture: embedding_vector(data) for picture, data in rows}

    def tokens(self, pictures: Ids) -> dict[int, bytes]:
        sql = f"SELECT picture, data FROM tokens WHERE picture {AMONG}"
        return dict(self._db.rows(sql, listed(pictures)))

    def set_tokenless(self) -> None:
        """Record that the model gives no tokens, so that no picture is taken to lack them."""
        with self._db.transaction() as db:
            db.table("settings").insert({"name": "tokenless", "value": 1}, replace=True)

    def put(self, picture: int, embedding: Embedding) -> None:
        with self._db.transaction() as db:
            row = {"picture": picture, "vector": embedding_bytes(embedding.vector)}
            db.table("embeddings").insert_all([row], ignore=True)
            if embedding.tokens:
                db.execute("REPLACE INTO tokens VALUES (?, ?)", [picture, embedding.tokens])
