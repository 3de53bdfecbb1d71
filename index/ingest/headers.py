"""Dates, places and cameras for pictures that were stored without them."""

import os
from concurrent.futures import Executor
from functools import partial

from index.capture import NO_CAPTURE, Capture
from index.decoding.pixels import read_capture
from index.decoding.reading import seconds_for
from index.errors import PassingError, PictureError
from index.ingest.batches import store_each
from index.isolation import isolated
from index.parallel import in_order
from index.progress import Progress, counting
from index.store.holdings import Holding
from index.store.store import Store


def read_headers(store: Store, pool: Executor, progress: Progress) -> None:
    """No picture is decoded. One whose file cannot be reached waits for a later run."""
    there = {
        held.digest: held
        for held in store.holdings.without_capture()
        if held.presence() == "present"
    }
    read = filter(None, in_order(pool, _read, there.values()))
    report = counting(progress, "Reading dates", len(there))
    store_each(store, read, lambda row: store.captures.put(*row), report)


def _read(held: Holding) -> tuple[bytes, Capture] | None:
    path = os.fsdecode(held.path)
    try:
        return held.digest, isolated(partial(read_capture, path), seconds_for(path))
    except PassingError:
        return None
    except PictureError:
        return held.digest, NO_CAPTURE
