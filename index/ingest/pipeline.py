"""The ingest pipeline: hash, analyse in threads or on a cluster, and write in one place."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial

from index.decoding.formats import HEAD_BYTES, PICTURE_SUFFIXES, RAW_SUFFIXES, format_of, suffix_of
from index.decoding.pixels import RAW_REASON, is_huge
from index.errors import PictureError
from index.ingest.analysis import Analysis, analyse_file
from index.ingest.batches import store_each
from index.ingest.changes import find_changes
from index.ingest.embedding import embed_missing
from index.ingest.workers import Workers
from index.parallel import cores, in_order, threads
from index.paths import Stamp, stamp_of
from index.progress import Progress, counting
from index.store.embeddings import Model
from index.store.files import FileRow, State
from index.store.store import Store
from index.vectors.families import GRAPH, Rows
from index.vectors.shards import NEW_SHARD, synchronise

LARGE_FILE = 16_000_000  # bytes: a larger file is streamed from its path and not held in memory
MANY_FILES = 400  # new files for which worker processes repay their start
DIGEST_BYTES = 16


@dataclass
class IndexReport:
    """What one `index` run did. Counts are of files."""

    added: int = 0  # analysed
    reused: int = 0  # moved, copied or touched: their content was known
    unchanged: int = 0
    gone: int = 0
    raw: int = 0  # camera RAW files newly passed over
    embedded: int = 0  # pictures stored earlier that were given an embedding
    pruned: int = 0  # pictures whose graphs were deleted
    failed: dict[str, str] = field(default_factory=dict)  # path, and the reason
    offline: list[str] = field(default_factory=list)  # roots
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Job:
    """One file on its way through the pipeline."""

    path: bytes
    stamp: Stamp | None  # None makes the next run look at the file again
    state: State = "indexed"
    reason: str | None = None
    digest: bytes | None = None
    source: bytes | str | None = None  # content or path, while it still has to be analysed
    pages: list[Analysis] = field(default_factory=list)


def digest_of(*parts: bytes) -> bytes:
    return hashlib.sha256(b"".join(parts)).digest()[:DIGEST_BYTES]


def index_folders(
    store: Store,
    roots: list[bytes],
    model: Model | None,
    workers: int | None,
    cluster: str | None,
    progress: Progress,
) -> IndexReport:
    """Bring the store up to date with these roots."""
    progress("Scanning", 0, 0)
    changes = find_changes(store, roots)
    report = IndexReport(
        unchanged=changes.unchanged, offline=list(map(os.fsdecode, changes.offline))
    )
    report.failed = {os.fsdecode(path): reason for path, reason in changes.unreadable.items()}
    with ExitStack() as stack:
        pool = stack.enter_context(threads(workers))
        analysts, slots = pool, workers or cores()
        if cluster:
            from index.ingest.cluster import cluster_executor

            analysts, slots = stack.enter_context(cluster_executor(cluster))
        elif len(changes.fresh) >= MANY_FILES:
            analysts = stack.enter_context(Workers(pool, slots))
        jobs = in_order(
            pool, partial(_read, store), changes.fresh.items(), ahead=2 * (workers or cores())
        )
        jobs = _analysed(_first_copies(jobs), pool, analysts, model, ahead=4 * slots)
        ready = _write(store, jobs, report, counting(progress, "Indexing", len(changes.fresh)))
        if changes.gone or changes.fresh:
            report.gone = store.files.mark_gone(changes.gone)
        if model:
            report.embedded = embed_missing(store, pool, model, progress)
    synchronise(store, ready, progress)
    return report


def _read(store: Store, found: tuple[bytes, Stamp]) -> Job:
    """Tell pictures from other files, and known content from new."""
    job = Job(*found)
    if suffix_of(job.path) in RAW_SUFFIXES:
        return replace(job, state="raw", reason=RAW_REASON)
    try:
        with open(job.path, "rb") as file:
            if suffix_of(job.path) not in PICTURE_SUFFIXES and not format_of(file.read(HEAD_BYTES)):
                return replace(job, state="other")
            file.seek(0)
            source = file.read() if found[1][0] <= LARGE_FILE else os.fsdecode(job.path)
            if isinstance(source, bytes):
                digest = digest_of(source)
            else:
                digest = hashlib.file_digest(file, "sha256").digest()[:DIGEST_BYTES]
    except OSError as error:
        return replace(job, stamp=None, state="failed", reason=error.strerror)
    if store.pictures.pages(digest):
        return replace(job, digest=digest)
    # Huge pictures stay in this process, which decodes them one at a time.
    return replace(
        job,
        digest=digest,
        source=os.fsdecode(job.path) if isinstance(source, bytes) and is_huge(source) else source,
    )


def _first_copies(jobs: Iterable[Job]) -> Iterator[Job]:
    """Spare a copy the analysis that its twin, not yet committed, is getting."""
    recent: dict[bytes | None, None] = {}
    for job in jobs:
        yield replace(job, source=None) if job.digest in recent else job
        recent[job.digest] = None
        if len(recent) > 8 * NEW_SHARD:
            del recent[next(iter(recent))]


def _analysed(
    jobs: Iterable[Job], local: Executor, analysts: Executor, model: Model | None, ahead: int
) -> Iterator[Job]:
    """Content goes to the analysts. What is only a path, or needs no work, stays here."""
    return in_order(
        lambda job: analysts if isinstance(job.source, bytes) else local,
        partial(analyse_job, model),
        jobs,
        ahead,
    )


def analyse_job(model: Model | None, job: Job) -> Job:
    if job.source is None:
        return job
    try:
        pages = analyse_file(job.source, model)
        if isinstance(job.source, str) and stamp_of(os.stat(job.path)) != job.stamp:
            raise PictureError("it changed while it was being read")
    except (PictureError, OSError) as error:
        passing = isinstance(error.__cause__, MemoryError) or getattr(
            error.__cause__, "errno", None
        )
        return replace(
            job,
            stamp=None if passing else job.stamp,
            state="failed",
            reason=str(error),
            source=None,
        )
    return replace(job, source=None, pages=pages)


def _write(
    store: Store, jobs: Iterable[Job], report: IndexReport, progress: Callable[[int], None]
) -> dict[int, Rows]:
    """Commit as the work arrives. Returns the entries that are not in a shard yet."""
    ready: dict[int, Rows] = {}

    def committed(done: int) -> None:
        progress(done)
        if len(ready) >= NEW_SHARD:
            synchronise(store, ready)
            ready.clear()

    store_each(store, jobs, lambda job: _put(store, job, report, ready), committed)
    return ready


def _put(store: Store, job: Job, report: IndexReport, ready: dict[int, Rows]) -> None:
    if job.state == "indexed" and job.digest:
        if store.pictures.pages(job.digest):
            report.reused += 1
        elif job.pages:
            report.added += 1
            for page in job.pages:
                picture = page.put(store, job.digest)
                ready[picture] = GRAPH.with_picture(page.tagged, picture)
        else:  # a copy of a file that has just failed
            job = replace(job, state="failed", reason=store.files.why_failed(job.digest))
    if job.state == "failed":
        report.failed[os.fsdecode(job.path)] = str(job.reason)
    report.raw += job.state == "raw"
    store.files.put(FileRow(job.path, job.state, job.stamp, job.digest, job.reason))
