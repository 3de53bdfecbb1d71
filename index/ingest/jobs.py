"""From a new or changed file to the jobs that it needs: one for each page that is not stored."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from index.capture import Capture
from index.decoding.documents import File
from index.decoding.formats import (
    ARCHIVE_SUFFIXES,
    HEAD_BYTES,
    PAGED,
    PICTURE_SUFFIXES,
    RAW_SUFFIXES,
    format_of,
    suffix_of,
)
from index.decoding.pixels import page_count, read_header
from index.decoding.reading import seconds_for
from index.errors import PictureError, TransientError
from index.ingest.analysis import Analysis, analyse_page
from index.ingest.videos import Stretch, analyse_stretch
from index.isolation import isolated
from index.moments import page_at, stretch_starts, time_at
from index.paths import Stamp, digest_of, file_digest, is_inside, stamp_of
from index.store.embeddings import Model
from index.store.files import ARCHIVE_REASON, VIDEO_REASON, FileRow
from index.store.store import Store

LARGE_FILE = 16_000_000  # bytes: a larger file is read from its path and not held in memory


@dataclass(frozen=True, slots=True)
class Job:
    """A file, or one page of it, on its way through the pipeline."""

    row: FileRow
    source: File | None = None  # None once there is nothing left to analyse
    pages: tuple[int | None, ...] = ()  # the pages to analyse; in a job for one page, that page
    stale: bool = False  # the store has pages of this content that the file lacks
    last: bool = True  # whether this is its file's last job
    analysis: Analysis | Stretch | None = None
    header: tuple[Capture, str | None] | None = None  # a video's; its pages start its stretches

    def failed(self, error: Exception) -> Job:
        """This job as a failure. If the fault is not the file's, the next run tries it again."""
        row, transient = self.row, isinstance(error, TransientError | OSError)
        row = row._replace(
            state="raw" if suffix_of(row.path) in RAW_SUFFIXES else "failed",
            stamp=None if transient else row.stamp,
            reason=getattr(error, "strerror", None) or str(error),
        )
        return replace(self, row=row, source=None)

    def by_page(self) -> Iterator[Job]:
        if len(self.pages) < 2 or self.source is None:
            return iter([self])
        return (
            replace(
                self,
                pages=(page,),
                stale=self.stale and page == self.pages[0],
                last=page == self.pages[-1],
            )
            for page in self.pages
        )


def plan(store: Store, videoless: list[bytes], found: tuple[bytes, Stamp]) -> Job:
    """The job for one file: whether it is a picture, and which of its pages need analysis."""
    (path, stamp), suffix = found, suffix_of(found[0])
    job = Job(FileRow(path, "indexed", stamp))
    try:
        with open(path, "rb") as file:
            name = format_of(file.read(HEAD_BYTES), suffix)
            if not name and suffix not in PICTURE_SUFFIXES:
                reason = ARCHIVE_REASON if suffix in ARCHIVE_SUFFIXES else None
                return Job(FileRow(path, "other", stamp, None, reason))
            if name == "VIDEO" and any(is_inside(path, folder) for folder in videoless):
                return Job(FileRow(path, "other", stamp, None, VIDEO_REASON))
            file.seek(0)
            # A RAW, a PDF or a video may be known by its name alone.
            if name and name not in ("RAW", "PDF", "VIDEO") and stamp[0] <= LARGE_FILE:
                source: File = (content := file.read())
                digest = digest_of(content)
            else:
                source = os.fsdecode(path)
                digest = file_digest(file)
        job = Job(job.row._replace(digest=digest))
        if name == "VIDEO":
            return _with_stretches(job, os.fsdecode(path), store.videos.stretches(digest))
        return _with_pages(job, source, name in PAGED, set(store.pictures.pages(digest)))
    except (OSError, PictureError) as error:
        return job.failed(error)


def _with_pages(job: Job, source: File, paged: bool, stored: set[int | None]) -> Job:
    count = 1
    if paged and None not in stored:
        count = isolated(partial(page_count, source), seconds_for(source))
    pages = range(1, count + 1) if count > 1 else [None]
    stale = not stored.issubset(pages)
    wanted = tuple(page for page in pages if stale or page not in stored)
    source = source if count == 1 else os.fsdecode(job.row.path)
    return replace(job, source=source if wanted else None, pages=wanted, stale=stale)


def _with_stretches(job: Job, path: str, stored: list[int]) -> Job:
    header = isolated(partial(read_header, path), seconds_for(path))
    wanted = sorted(set(stretch_starts(header[0].duration or 0)).difference(stored))
    pages = tuple(map(page_at, wanted))
    return replace(job, source=path if pages else None, pages=pages, header=header)


def analyse_job(model: Model | None, on_cluster: bool, in_worker: bool, job: Job) -> Job:
    """Pictures are embedded later, so that photos and drawings can be searched long before words.

    Frames are not, since each would have to be decoded again from its key frame.
    """
    if job.source is None:
        return job
    try:
        analysis = (
            analyse_page(job.source, job.pages[0], model if on_cluster else None, in_worker)
            if (start := time_at(job.pages[0])) is None
            else analyse_stretch(job.source, round(start), model)
        )
        if isinstance(job.source, str) and not _is_unchanged(job.row):
            raise TransientError("it changed while it was being read")
    except PictureError as error:
        return job.failed(error)
    return replace(job, source=None, analysis=analysis)


def _is_unchanged(row: FileRow) -> bool:
    try:
        return stamp_of(os.stat(row.path)) == row.stamp
    except OSError:
        return False
