"""Storing a picture that has no file."""

import json
import os
import re
from datetime import datetime
from typing import Any

from index.capture import Capture, layered
from index.decoding.reading import Source, read_named
from index.errors import InputError
from index.ingest.analysis import analyse
from index.ingest.choosing import choose_model
from index.parallel import threads
from index.paths import digest_of
from index.store.files import FileRow
from index.store.store import Store
from index.vectors.families import GRAPH
from index.vectors.shards import synchronise

LONGEST_KEY = 4096  # characters
LONGEST_DATA = 1_000_000
LONGEST_TAIL = 64  # pictures that each new process replays before they are written to a shard


def add_picture(store: Store, key: str, source: Source, taken: datetime | None, data: Any) -> None:
    name, text, picture = _checked(key), _as_json(data), read_named(source)
    if picture.capture.duration is not None:
        raise InputError("A video cannot be added by key. Index its folder.")
    digest = digest_of(repr(picture.size).encode(), picture.rgb.tobytes())
    given = Capture(taken, data=text, taken_from="given" if taken else None)
    capture = layered([given, picture.capture])
    with store.writing():
        model = choose_model(store, None)[0]
        analysis = None
        if not store.pictures.pages(digest):
            with threads(1) as pool:  # the libraries' own threads cost more than they save
                analysis = pool.submit(analyse, picture, model).result()
        replaced = store.files.at(name)
        with store.transaction():
            if analysis:
                analysis.put(store, digest)
            store.files.put(FileRow(name, "added", digest=digest))
            store.captures.put(name, capture)
        if replaced:
            store.pictures.drop_unheld({replaced.digest})
            store.pictures.empty_trash()
        tail = store.shards.uncovered(GRAPH.name, store.shards.of(GRAPH.name))
        if sum(map(len, tail)) >= LONGEST_TAIL:
            synchronise(store)


def _checked(key: str) -> bytes:
    if (
        not isinstance(key, str)
        or not 0 < len(key) <= LONGEST_KEY
        or os.path.isabs(key)
        or re.search("[\0\ud800-\udc7f\udd00-\udfff]", key)
    ):
        raise InputError(
            f"A key must be text of 1 to {LONGEST_KEY} characters that is not an absolute path."
        )
    return os.fsencode(key)


def _as_json(data: Any) -> str | None:
    """The caller's data as JSON, in which numpy's arrays and numbers become plain ones."""
    try:
        text = json.dumps(data, allow_nan=False, default=lambda value: value.tolist())
    except (TypeError, ValueError, AttributeError, RecursionError) as error:
        raise InputError(
            "data must be what JSON can hold: dicts, lists, text, finite numbers and arrays."
        ) from error
    if len(text) > LONGEST_DATA:
        raise InputError(f"data is past the limit of {LONGEST_DATA:,} characters of JSON.")
    return None if data is None else text
