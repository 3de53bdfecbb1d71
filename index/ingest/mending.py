"""Making damaged graphs and missing thumbnails again from the originals."""

import os
import random
from concurrent.futures import Executor
from contextlib import suppress

from index.decoding.reading import read_picture
from index.errors import PictureError
from index.ingest.analysis import Analysis, analyse
from index.ingest.batches import store_each
from index.parallel import in_order
from index.progress import Progress, counting, quiet
from index.store.holdings import Holding
from index.store.store import Store

SAMPLE = 200  # pictures looked at in each run. A fault among them has all looked at.


def mend(store: Store, pool: Executor, progress: Progress) -> int:
    """Those that `check` or a search found, and any more. Returns how many were mended."""
    suspects = store.layout.suspects()
    faults = dict(store.pictures.faults([*suspects, *_sample(store)], quiet))
    if faults.keys() - suspects:
        faults = dict(store.pictures.faults(store.pictures.held(), progress))
    there = {
        held.picture: held
        for held in store.holdings.of(list(faults))
        if held.presence() == "present"
    }

    def remake(held: Holding) -> tuple[Holding, Analysis | None]:
        with suppress(PictureError):
            analysis = analyse(read_picture(os.fsdecode(held.path), page=held.page), None)
            return held, analysis if held.presence() == "present" else None
        return held, None

    def put(made: tuple[Holding, Analysis | None]) -> None:
        held, analysis = made
        if analysis:
            store.pictures.renew(held, analysis.record, faults.pop(held.picture))

    found, made = len(faults), in_order(pool, remake, there.values())
    store_each(store, made, put, counting(progress, "Mending", len(there)))
    if suspects or faults:
        store.layout.suspect(faults, only=True)
    return found - len(faults)


def _sample(store: Store) -> list[int]:
    ids = range(1, store.pictures.last_id() + 1)
    return random.Random().sample(ids, min(SAMPLE, len(ids)))
