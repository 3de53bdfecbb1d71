"""The ingest pipeline: hash, analyse in workers or on a cluster, and write in one place."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial

from index.decoding.formats import READERS_VERSION
from index.ingest.batches import store_each
from index.ingest.changes import Changes, find_changes
from index.ingest.detail import add_detail
from index.ingest.embedding import embed_missing
from index.ingest.headers import read_headers
from index.ingest.jobs import Job, analyse_job, plan
from index.ingest.mending import mend
from index.ingest.volumes import rejoin
from index.isolation import prestart, rest
from index.parallel import cores, in_order, threads
from index.progress import Progress
from index.store.embeddings import Model
from index.store.files import VIDEO_REASON, FileRow
from index.store.store import Store
from index.vectors.families import GRAPH, Rows
from index.vectors.shards import NEW_SHARD, synchronise

MANY_FILES = 100  # new files for which workers repay their loading of the compiled code
MOST_PAGES_NAMED = 3


@dataclass
class IndexReport:
    """What one `index` run did. Counts are of files."""

    added: int = 0  # analysed
    reused: int = 0  # moved, copied or touched: their content was known
    unchanged: int = 0
    gone: int = 0
    raw: int = 0  # camera RAW files among the failed
    videos: int = 0  # newly passed over
    mended: int = 0  # pictures whose stored graph or thumbnail was made again
    embedded: int = 0  # pictures stored earlier that were given an embedding
    detailed: int = 0  # large pictures that were analysed closely
    pruned: int = 0  # pictures whose graphs were deleted
    failed: dict[str, str] = field(default_factory=dict)  # path, and the reason
    offline: list[str] = field(default_factory=list)  # roots, and drives' folders below them
    notes: list[str] = field(default_factory=list)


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
    store.files.doubt_older_readers(READERS_VERSION)
    changes = find_changes(store, roots)
    report = IndexReport(unchanged=changes.unchanged)
    report.failed = {os.fsdecode(path): reason for path, reason in changes.unreadable.items()}
    with ExitStack() as stack:
        stack.callback(rest)
        pool = analysts = stack.enter_context(threads(workers))
        slots, apart = workers or cores(), len(changes.fresh) >= MANY_FILES and not cluster
        prestart(min(slots, len(changes.fresh)))
        if cluster:
            from index.ingest.cluster import cluster_executor

            analysts, slots = stack.enter_context(cluster_executor(cluster))
        writer = _Writer(store, report, progress, len(changes.fresh))
        files = in_order(
            pool, partial(plan, store), changes.fresh.items(), 2 * (workers or cores())
        )
        writer.write(
            in_order(
                # Content goes to the analysts. What is only a path, or needs no work, stays here.
                lambda job: analysts if isinstance(job.source, bytes) else pool,
                partial(analyse_job, model, apart),
                writer.by_page(_first_copies(files)),
                4 * slots,
            )
        )
        _report_drives(report, changes, rejoin(store))
        if changes.gone or changes.fresh:
            report.gone = store.files.mark_gone(changes.gone)
        report.mended = mend(store, pool, progress)
        read_headers(store, pool, progress)
        report.detailed = add_detail(store, pool, progress)
        if model:
            report.embedded = embed_missing(store, pool, model, progress)
    synchronise(store, writer.ready, progress)
    return report


def _report_drives(report: IndexReport, changes: Changes, back: list[bytes]) -> None:
    report.offline = [os.fsdecode(folder) for folder in changes.offline if folder not in back]
    report.notes = [
        f"{os.fsdecode(folder)} seems to be another drive than before. The earlier one's pictures "
        f"are kept, offline, as {os.fsdecode(name)} until it is back. `remove` forgets them."
        for name, folder in changes.aside.items()
        if name not in back
    ]


def _first_copies(jobs: Iterable[Job]) -> Iterator[Job]:
    """Spare a copy the analysis that its twin, not yet committed, is getting."""
    recent: dict[bytes | None, None] = {}
    for job in jobs:
        yield replace(job, source=None, stale=False) if job.row.digest in recent else job
        recent[job.row.digest] = None
        if len(recent) > 8 * NEW_SHARD:
            del recent[next(iter(recent))]


class _Writer:
    """Commits as the work arrives. A file's pages become hits with its last."""

    def __init__(self, store: Store, report: IndexReport, progress: Progress, files: int) -> None:
        self._store, self._report, self._progress, self._total = store, report, progress, files
        self.ready: dict[int, Rows] = {}  # the entries that are not in a shard yet
        self._analysed = False  # these two are of the file in hand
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
        if job.analysis and digest and not store.pictures.has(digest, job.analysis.record.page):
            picture = job.analysis.put(store, digest)
            store.captures.put(digest, job.analysis.capture)
            self.ready[picture] = GRAPH.with_picture(job.analysis.tagged, picture)
            self._analysed = True
        self._failures += [job] * (job.row.state in ("failed", "raw"))
        if job.last:
            store.files.put(row := self._outcome(job))
            self._count(row)
            self._analysed, self._failures = False, []

    def _outcome(self, job: Job) -> FileRow:
        """A file is indexed if any page is. It is tried again if any fault was a passing one."""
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
        reasons = [f"page {(one.pages or [1])[0]}: {one.row.reason}" for one in failures]
        if (more := len(reasons) - MOST_PAGES_NAMED) > 0:
            reasons[-more:] = [f"and {more:,} more"]
        return row._replace(state="indexed", stamp=stamp, reason="; ".join(reasons))

    def _count(self, row: FileRow) -> None:
        report = self._report
        report.added += self._analysed
        report.reused += row.state == "indexed" and not self._analysed
        report.raw += row.state == "raw"
        if row.reason == VIDEO_REASON:
            report.videos += 1
        elif row.reason:
            report.failed[os.fsdecode(row.path)] = row.reason
