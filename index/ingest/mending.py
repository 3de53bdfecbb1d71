"""Making damaged graphs and missing thumbnails again from the originals."""

import os
from concurrent.futures import Executor
from contextlib import suppress

from index.decoding.reading import read_picture
from index.errors import PictureError
from index.ingest.analysis import Analysis, analyse
from index.ingest.batches import store_each
from index.parallel import in_order
from index.progress import Progress, counting
from index.store.holdings import Holding
from index.store.pictures import Fault
from index.store.store import Store


def mend(store: Store, faults: dict[int, Fault], pool: Executor, progress: Progress) -> int:
    """Repair these pictures, and take them out of `faults`. Returns how many were repaired."""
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
    return found - len(faults)
