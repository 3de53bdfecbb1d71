"""Analysing pictures on a Dask cluster. Workers get bytes, so they need no shared disk."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

from index.errors import InputError

CONNECT_SECONDS = 10
WORKER_WAIT_SECONDS = 60


def fingerprint() -> str:
    """Run on each worker: readies it, and says which graphs it would make."""
    import cv2
    import faiss
    from threadpoolctl import threadpool_limits

    from graphs.codebook import codebook_identity
    from index.store.migrations import FORMAT_VERSION

    cv2.setNumThreads(1)
    faiss.omp_set_num_threads(1)
    threadpool_limits(1)
    return f"{FORMAT_VERSION}-{codebook_identity()}"


@contextmanager
def cluster_executor(address: str) -> Iterator[tuple[Executor, int]]:
    """An executor on the cluster, and how many tasks it runs at once."""
    try:
        import distributed
    except ImportError:
        raise InputError(
            '--cluster needs the cluster extra: pip install ".[cluster]" in the project'
        ) from None
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=WORKER_WAIT_SECONDS)
            theirs = set(client.run(fingerprint).values())
        except TimeoutError:
            raise InputError(f"The cluster at {address} has no workers.") from None
        except ImportError as error:
            raise InputError(f"A worker at {address} cannot run contourdb: {error}") from None
        if theirs != {fingerprint()}:
            raise InputError(f"A worker at {address} has another version of contourdb.")
        yield client.get_executor(pure=False, retries=2), sum(client.nthreads().values())
