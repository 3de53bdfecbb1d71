"""Reading the headers of the files that an earlier release stored without them."""

import os
from concurrent.futures import Executor
from functools import partial

from index.capture import NO_CAPTURE, Capture
from index.decoding.pixels import read_header
from index.decoding.reading import seconds_for
from index.errors import PictureError, TransientError
from index.ingest.batches import store_each
from index.isolation import isolated
from index.parallel import in_order
from index.progress import Progress, counting
from index.store.holdings import Holding
from index.store.store import Store


def read_headers(store: Store, pool: Executor, progress: Progress) -> None:
    """Store the missing headers, decoding no pixels. An unreachable file waits for a later run."""
    present = [held for held in store.holdings.uninspected() if held.presence() == "present"]
    store.undescribed.add(os.path.dirname(held.path) for held in present)
    there = {held.digest: held for held in present}
    read = filter(None, in_order(pool, _read, there.values()))
    report = counting(progress, "Reading headers", len(there))

    def put(header: tuple[bytes, Capture, str | None]) -> None:
        digest, capture, damage = header
        store.captures.put(digest, capture)
        store.inspections.put(digest, damage)

    store_each(store, read, put, report)


def _read(held: Holding) -> tuple[bytes, Capture, str | None] | None:
    path = os.fsdecode(held.path)
    try:
        return held.digest, *isolated(partial(read_header, path), seconds_for(path))
    except TransientError:
        return None
    except PictureError:
        return held.digest, NO_CAPTURE, None
