"""The ingest pipeline: hash, analyse in workers or on a cluster, and write in one place."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from index.capture import Capture
from index.compiling import compile_for
from index.errors import PictureError
from index.ingest.analysis import Analysis
from index.ingest.batches import store_each
from index.ingest.jobs import Job, analyse_job, plan
from index.ingest.report import IndexReport
from index.ingest.videos import Stretch
from index.machine import cores
from index.moments import place_name
from index.parallel import in_order, threads
from index.paths import Stamp
from index.progress import Progress
from index.store.embeddings import Model
from index.store.files import ARCHIVE_REASON, VIDEO_REASON, FileRow
from index.store.store import Store
from index.vectors.families import GRAPH, Rows
from index.vectors.shards import NEW_SHARD, synchronise

MANY_FILES = 100  # new files for which workers repay their loading of the compiled code
QUEUED_JOBS = 10  # jobs queued for each worker, which keep it busy through a commit
MOST_PAGES_NAMED = 3


def ingest(
    store: Store,
    fresh: dict[bytes, Stamp],
    model: Model | None,
    workers: int | None,
    cluster: str | None,
    report: IndexReport,
    progress: Progress,
) -> dict[int, Rows]:
    """Store these files. Returns the entries that are in no shard yet."""
    compile_for("indexing", progress)
    progress("Indexing", 0, len(fresh))  # the time left is reckoned from here
    with ExitStack() as stack:
        pool = analysers = stack.enter_context(threads(workers))
        slots, in_worker = workers or cores(), len(fresh) >= MANY_FILES and not cluster
        if cluster:
            from index.ingest.cluster import cluster_executor

            analysers, slots = stack.enter_context(cluster_executor(cluster))
        writer = _Writer(store, report, progress, len(fresh))
        planned = partial(plan, store, store.videoless.all())
        files = in_order(pool, planned, fresh.items(), 2 * (workers or cores()))
        writer.write(
            in_order(
                # Content goes to the analysers. What is only a path, or needs no work, stays here.
                lambda job: analysers if isinstance(job.source, bytes) else pool,
                partial(analyse_job, model, bool(cluster), in_worker),
                writer.by_page(_first_copies(files)),
                QUEUED_JOBS * slots,
            )
        )
    return writer.ready


def _first_copies(jobs: Iterable[Job]) -> Iterator[Job]:
    """Skip the analysis of a file whose identical copy is being analysed and not yet committed."""
    recent: dict[bytes | None, None] = {}
    for job in jobs:
        yield replace(job, source=None, stale=False) if job.row.digest in recent else job
        recent[job.row.digest] = None
        if len(recent) > 8 * NEW_SHARD:
            del recent[next(iter(recent))]


def _stored(store: Store, digest: bytes, analysis: Analysis | Stretch) -> dict[int, Analysis]:
    """Returns the pictures that are new."""
    if isinstance(analysis, Stretch):
        return analysis.put(store, digest)
    if store.pictures.has(digest, analysis.record.page):
        return {}
    if analysis.record.page in (None, 1):
        _put_header(store, digest, analysis.capture, analysis.damage)
    return {analysis.put(store, digest): analysis}


def _put_header(store: Store, digest: bytes, capture: Capture, damage: str | None) -> None:
    store.captures.put(digest, capture)
    store.inspections.put(digest, damage)


class _Writer:
    """Stores jobs as they arrive. A file's pages become searchable when its last is stored."""

    def __init__(self, store: Store, report: IndexReport, progress: Progress, files: int) -> None:
        self._store, self._report, self._progress, self._total = store, report, progress, files
        self.ready: dict[int, Rows] = {}  # the entries that are not in a shard yet
        self._analysed = False  # this and `_failures` describe the current file
        self._failures: list[Job] = []

    def by_page(self, files: Iterable[Job]) -> Iterator[Job]:
        for job in files:
            self._total += len(job.pages) - 1 if job.source is not None else 0
            yield from job.by_page()

    def write(self, jobs: Iterable[Job]) -> None:
        store_each(self._store, jobs, self._put, self._committed)

    def _committed(self, done: int) -> None:
        self._progress("Indexing", done, self._total)
        if len(self.ready) >= NEW_SHARD:
            synchronise(self._store, self.ready)
            self.ready.clear()

    def _put(self, job: Job) -> None:
        store, digest = self._store, job.row.digest
        if job.stale:
            store.pictures.drop(list(store.pictures.pages(digest).values()))
        if job.analysis and digest:
            for picture, analysis in _stored(store, digest, job.analysis).items():
                self.ready[picture] = GRAPH.with_picture(analysis.tagged, picture)
                self._analysed = True
        if job.last and job.header and digest:
            if store.pictures.pages(digest):
                _put_header(store, digest, *job.header)
            elif job.row.state == "indexed":
                job = job.failed(PictureError("none of its frames can be decoded"))
        if job.row.state in ("failed", "raw"):
            self._failures.append(job)
        if job.last:
            store.files.put(row := self._outcome(job))
            self._count(row)
            self._analysed, self._failures = False, []

    def _outcome(self, job: Job) -> FileRow:
        """The row to store for a file: indexed if any page is, retried if a fault was transient."""
        row, failures = job.row, self._failures
        stored = row.digest is not None and self._store.pictures.pages(row.digest)
        if not failures:
            twin = (
                self._store.files.failure_of(row.digest) if job.pages and not job.analysis else None
            )
            if not twin:
                return row
            return twin._replace(path=row.path, stamp=twin.stamp and row.stamp)
        stamp = row.stamp if all(one.row.stamp for one in failures) else None
        if not stored:
            return failures[0].row._replace(stamp=stamp)
        reasons = [f"{place_name((one.pages or [1])[0])}: {one.row.reason}" for one in failures]
        if (more := len(reasons) - MOST_PAGES_NAMED) > 0:
            reasons[-more:] = [f"and {more:,} more"]
        return row._replace(state="indexed", stamp=stamp, reason="; ".join(reasons))

    def _count(self, row: FileRow) -> None:
        report = self._report
        report.added += self._analysed
        report.reused += row.state == "indexed" and not self._analysed
        report.raw += row.state == "raw"
        report.videos += row.reason == VIDEO_REASON
        report.archives += row.reason == ARCHIVE_REASON
        damage = self._store.inspections.of(row.digest) if row.digest else []
        if row.state != "other" and (reason := next(filter(None, [row.reason, *damage]), None)):
            report.failed[os.fsdecode(row.path)] = reason
            report.partial += [os.fsdecode(row.path)] if row.state == "indexed" else []
