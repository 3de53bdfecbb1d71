"""One `index` run. Most find little to do, so a stage is imported only once it has work."""

import os
import random
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import AbstractContextManager, ExitStack
from functools import cache
from itertools import product
from typing import TYPE_CHECKING

from index.decoding.formats import READERS_VERSION
from index.errors import InputError
from index.ingest.changes import Changes, find_changes
from index.ingest.detail import choose_detail, without_detail
from index.ingest.report import IndexReport
from index.ingest.volumes import rejoin
from index.machine import cores
from index.paths import is_inside
from index.progress import Progress, quiet
from index.store.embeddings import Model
from index.store.pictures import Fault
from index.store.store import Store
from index.vectors.inventory import is_synchronised

if TYPE_CHECKING:
    from index.vectors.families import Rows

SAMPLE = 200  # pictures checked in each run. If one is damaged, all are checked.


def index_folders(
    store: Store,
    roots: list[bytes],
    chosen: str | os.PathLike[str] | None,
    detail: bool | None,
    video: bool | None,
    workers: int | None,
    cluster: str | None,
    progress: Progress,
) -> IndexReport:
    """Bring the store up to date with these roots. `chosen` names a model."""
    model, notes = _model(store, chosen, True) if chosen else (None, [])
    if detail is not None:
        choose_detail(store, roots, detail)
    if video is not None:
        _choose_video(store, roots, video)
    store.roots.add(roots)
    progress("Scanning", 0, 0)
    store.files.retry_after_older_readers(READERS_VERSION)
    changes = find_changes(store, roots)
    store.undescribed.add(map(os.path.dirname, [*changes.fresh, *changes.gone]))
    report, ready = IndexReport(unchanged=changes.unchanged), None
    report.failed = {os.fsdecode(path): reason for path, reason in changes.unreadable.items()}
    with ExitStack() as stack:
        if changes.fresh:
            from index.isolation import prestart, stop_idle_workers

            stack.callback(stop_idle_workers)
            # The workers start up while the imports below run.
            prestart("index.decoding.pixels", min(workers or cores(), len(changes.fresh)))
        if not chosen and store.embeddings.model():
            needed = changes.fresh or store.layout.suspects() or store.holdings.without_embedding()
            model, notes = _model(store, None, bool(needed))
        if changes.fresh or cluster:
            from index.ingest.pipeline import ingest

            ready = ingest(store, changes.fresh, model, workers, cluster, report, progress)
        _report_drives(report, changes, rejoin(store))
        if changes.gone or changes.fresh:
            report.gone = store.files.set_gone(changes.gone)
        pool = cache(lambda: stack.enter_context(_threads(workers)))
        _catch_up(store, pool, report, progress)
        _synchronise(store, ready, progress)
        if model and store.holdings.without_embedding():
            from index.ingest.embedding import embed_missing

            report.embedded = embed_missing(store, pool(), model, progress)
            _synchronise(store, None, progress)
    report.notes += notes
    return report


def _choose_video(store: Store, roots: list[bytes], video: bool) -> None:
    with store.transaction():
        for root in roots:
            before = set(store.videoless.remove_under(root))
            store.videoless.add([] if video else [root])
            if before != (set() if video else {root}):
                store.files.retry_videos(root)
        for root, outer in product(roots if video else [], store.videoless.all()):
            if is_inside(root, outer):
                raise InputError(
                    f"{os.fsdecode(root)} is in {os.fsdecode(outer)}, which has --no-video. "
                    "Give --video there."
                )


def _model(
    store: Store, chosen: str | os.PathLike[str] | None, needed: bool
) -> tuple[Model | None, list[str]]:
    from index.ingest.choosing import choose_model

    return choose_model(store, chosen, needed)


def _synchronise(store: Store, ready: dict[int, Rows] | None, progress: Progress) -> None:
    if ready or not is_synchronised(store):
        from index.vectors.shards import synchronise

        synchronise(store, ready, progress)


def _threads(count: int | None) -> AbstractContextManager[Executor]:
    from index.parallel import threads

    return threads(count)


def _catch_up(
    store: Store,
    pool: Callable[[], Executor],
    report: IndexReport,
    progress: Progress,
) -> None:
    """Give stored pictures what they lack: repairs, headers, sidecars and tiles."""
    suspects = store.layout.suspects()
    if faults := _faults(store, suspects, progress):
        from index.ingest.mending import mend

        report.mended = mend(store, faults, pool(), progress)
    if suspects or faults:
        store.layout.suspect(faults, only=True)
    if store.holdings.uninspected():
        from index.ingest.headers import read_headers

        read_headers(store, pool(), progress)
    if store.undescribed.all():
        from index.ingest.describing import describe

        describe(store, pool(), progress)
    if store.detailed.all() and (lacking := without_detail(store)):
        from index.ingest.tiling import add_detail

        report.detailed = add_detail(store, lacking, pool(), progress)


def _faults(store: Store, suspects: set[int], progress: Progress) -> dict[int, Fault]:
    """The damaged pictures: those that `check` or a search found, and any that a sample reveals."""
    ids = range(1, store.pictures.last_id() + 1)
    sample = random.Random().sample(ids, min(SAMPLE, len(ids)))
    faults = dict(store.pictures.faults([*suspects, *sample], quiet))
    if faults.keys() - suspects:
        return dict(store.pictures.faults(store.pictures.held(), progress))
    return faults


def _report_drives(report: IndexReport, changes: Changes, back: list[bytes]) -> None:
    report.offline = [os.fsdecode(folder) for folder in changes.offline if folder not in back]
    report.notes = [
        f"{os.fsdecode(folder)} seems to be another drive than before. The earlier one's pictures "
        f"are kept, offline, as {os.fsdecode(name)} until it is back. `remove` forgets them."
        for name, folder in changes.aside.items()
        if name not in back
    ]
