"""Analysing pictures on a Dask cluster. Workers get bytes, so they need no shared disk."""

from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, Future
from contextlib import contextmanager, suppress
from typing import Any

from index.errors import InputError, MachineError

CONNECT_SECONDS = 10
WORKER_WAIT_SECONDS = 60
WORKER_GRACE_SECONDS = 20  # for a new worker to join once the last has died


def fingerprint() -> str:
    """Set a worker to one thread, and return the versions that decide which graphs it makes."""
    import cv2
    import faiss
    from threadpoolctl import threadpool_limits

    from graphs.codebook import boundaries_identity, codebook_identity
    from index.store.migrations import FORMAT_VERSION

    cv2.setNumThreads(1)
    faiss.omp_set_num_threads(1)
    threadpool_limits(1)
    return f"{FORMAT_VERSION}-{codebook_identity()}-{boundaries_identity()}"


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
        yield _Cluster(client, address), sum(client.nthreads().values())


class _Cluster(Executor):
    def __init__(self, client: Any, address: str) -> None:
        self.client, self.address = client, address

    def submit[Result](
        self, work: Callable[..., Result], /, *args: Any, **_: Any
    ) -> Future[Result]:
        with self.losses():
            return _Task(self, self.client.submit(work, *args, pure=False, retries=2))

    @contextmanager
    def losses(self) -> Iterator[None]:
        import distributed

        try:
            yield
        except (CancelledError, OSError, distributed.KilledWorker) as error:
            raise self.lost(f"has stopped working ({type(error).__name__})") from error
        except Exception as error:
            if self.client.status == "running":
                raise
            raise self.lost("has stopped answering") from error

    def lost(self, how: str) -> MachineError:
        return MachineError(
            f"The cluster at {self.address} {how}. What was indexed is stored: run this again."
        )


class _Task(Future[Any]):
    """A future that raises, and does not wait for ever, once the cluster cannot finish it."""

    def __init__(self, cluster: _Cluster, task: Any) -> None:
        super().__init__()
        self._cluster, self._task = cluster, task

    def result(self, timeout: float | None = None) -> Any:
        idle = 0
        with self._cluster.losses():
            while idle < WORKER_GRACE_SECONDS:
                with suppress(TimeoutError):
                    return self._task.result(timeout=1)
                idle = 0 if self._cluster.client.nthreads() else idle + 1
        raise self._cluster.lost("has no workers left")
