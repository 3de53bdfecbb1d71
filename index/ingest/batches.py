"""Committing work as it arrives."""

import time
from collections.abc import Iterable, Iterator

from index.parallel import Item
from index.vectors.shards import NEW_SHARD

COMMIT_SECONDS = 1.0  # the most work that a kill can lose, besides the pictures in hand


def in_batches(jobs: Iterable[Item]) -> Iterator[list[Item]]:
    """What arrives between one commit and the next."""
    batch, due = [], time.monotonic() + COMMIT_SECONDS
    for job in jobs:
        batch.append(job)
        if time.monotonic() >= due or len(batch) >= NEW_SHARD:
            yield batch
            batch, due = [], time.monotonic() + COMMIT_SECONDS
    if batch:
        yield batch
