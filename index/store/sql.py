"""Read-only SQL for users, with one picture's graph unpacked into temporary tables on request."""

import os
import sqlite3
from contextlib import ExitStack
from functools import lru_cache
from typing import Any

from index.errors import InputError
from index.store.connections import raise_if_interrupted
from index.store.store import Store, StoredPicture

_READING = {
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
}


def run_query(
    store: Store, sql: str, parameters: Any, unpacked: StoredPicture | None
) -> list[dict[str, Any]]:
    """Run a read-only query and return dicts. Non-UTF-8 text is decoded as by `os.fsdecode`."""
    graph = lru_cache(4)(store.pictures.graph)
    with store.plain_errors():
        connection = store.reader()
    with ExitStack() as stack:
        stack.callback(store.finish_erasing)  # which this reader may have held up
        stack.callback(connection.close)
        connection.text_factory = os.fsdecode

        def curvature(picture: int, region: int) -> str:
            from index.store.unpacked import curvature_json

            return curvature_json(graph(picture), region)

        connection.create_function("curvature", 2, curvature, deterministic=True)
        if unpacked:
            from index.store.unpacked import unpack_tables

            unpack_tables(connection, unpacked)
        connection.set_authorizer(_authorise)
        try:
            cursor = connection.execute(sql, parameters)
            names = _names(cursor)
            return [dict(zip(names, row, strict=True)) for row in cursor]
        except (sqlite3.Error, UnicodeError, OverflowError) as error:
            raise_if_interrupted(error)
            raise InputError(_explain(error)) from error


def _authorise(action: int, table: str | None, *_: str | None) -> int:
    # SQLite asks leave to update its schema table when it first sets up json_each.
    setting_up = action == sqlite3.SQLITE_UPDATE and table == "sqlite_master"
    return sqlite3.SQLITE_OK if action in _READING or setting_up else sqlite3.SQLITE_DENY


def _names(cursor: sqlite3.Cursor) -> list[str]:
    """Column names, with a number after any that is used again."""
    names = [column[0] for column in cursor.description or ()]
    return [
        f"{name}_{names[: i + 1].count(name)}" if name in names[:i] else name
        for i, name in enumerate(names)
    ]


def _explain(error: Exception) -> str:
    if any(
        word in str(error) for word in ("not authorized", "authorization denied", "cannot modify")
    ):
        return "Only SELECT statements can be run: `sql` never changes a collection."
    if (table := str(error).removeprefix("no such table: ")) in (
        "segments",
        "adjacency",
        "structures",
    ):
        return f"The table {table} holds one picture: name it with --picture PATH."
    return f"SQL error: {error}."
