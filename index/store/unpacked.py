"""Showing packed graphs to SQL queries, as temporary tables and JSON."""

import json
import sqlite3
from typing import Any

import numpy as np
import sqlite_utils

from graphs.contours.adjacency import adjacent_pairs
from graphs.contours.structures import all_structures
from graphs.scene import HALF_TURN, SceneGraph
from graphs.working import segment_columns
from index.store.store import StoredPicture


def unpack_tables(connection: sqlite3.Connection, picture: StoredPicture) -> None:
    db = sqlite_utils.Database(connection, execute_plugins=False)
    graph = picture.graph()
    members, descriptors = all_structures(graph.segments)
    tables = {
        "segments": {"segment": np.arange(len(graph.segments))}
        | segment_columns(graph, picture.size),
        "adjacency": dict(zip("ab", adjacent_pairs(graph.segments).T, strict=True)),
        "structures": {
            "structure": np.arange(len(members)),
            "k": np.array(list(map(len, members)), int),
            "segments": np.array(list(map(json.dumps, members)), str),
            "descriptor": np.array(list(map(json.dumps, descriptors)), str),
        },
    }
    for name, columns in tables.items():
        types: dict[str, Any] = {
            title: {"f": float, "U": str}.get(column.dtype.kind, int)
            for title, column in columns.items()
        }
        db.execute(db.create_table_sql(name, types).replace("CREATE TABLE", "CREATE TEMP TABLE"))
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        db.conn.executemany(f"INSERT INTO {name} VALUES ({', '.join('?' * len(types))})", rows)


def curvature_json(graph: SceneGraph, region: int) -> str:
    angles = graph.regions.curvature[region] * (np.pi / HALF_TURN)
    return json.dumps(angles.round(3).tolist())
