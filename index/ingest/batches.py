"""Committing work as it arrives."""

import time
from collections.abc import Callable, Iterable, Iterator

from index.store.store import Store
from index.vectors.shards import NEW_SHARD

COMMIT_SECONDS = 1.0  # the most work that a kill can lose, besides the pictures in hand


def _batches[Item](jobs: Iterable[Item]) -> Iterator[list[Item]]:
    """Group the items into batches: those that arrive between one commit and the next."""
    batch, due = [], time.monotonic() + COMMIT_SECONDS
    for job in jobs:
        batch.append(job)
        if time.monotonic() >= due or len(batch) >= NEW_SHARD:
            yield batch
            batch, due = [], time.monotonic() + COMMIT_SECONDS
    if batch:
        yield batch


def store_each[Item](
    store: Store,
    items: Iterable[Item],
    put: Callable[[Item], object],
    report: Callable[[int], object],
) -> None:
    """Commit as the work arrives, and report how many are done after each commit."""
    done = 0
    for batch in _batches(items):
        with store.transaction():
            for item in batch:
                put(item)
        report(done := done + len(batch))
