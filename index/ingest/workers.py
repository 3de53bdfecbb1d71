"""Worker processes for long runs, in which threads would queue for the GIL.

`ProcessPoolExecutor` would run a user's unguarded script again in each, and its workers outlive a
`kill -9`. These end when their pipe closes.
"""

import gc
import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future
from contextlib import suppress
from typing import Any

import numpy as np

from index.ingest.analysis import analyse_file
from index.parallel import Result, threads

MOST_PROCESSES = 11  # each takes about 150 MB of its own

Worker = subprocess.Popen[bytes]


class Workers(Executor):
    """This process does one share of the work, and each worker joins in when it has started."""

    def __init__(self, pool: Executor, shares: int) -> None:
        self._pool = pool
        self._idle: queue.SimpleQueue[Worker | None] = queue.SimpleQueue()
        self._workers = [_start() for _ in range(min(shares - 1, MOST_PROCESSES))]
        for _ in range(shares - len(self._workers)):
            self._idle.put(None)
        for worker in self._workers:
            threading.Thread(target=self._run_on, args=[worker, _ready, ()], daemon=True).start()

    def submit(self, work: Callable[..., Result], /, *args: Any, **_: Any) -> Future[Result]:
        return self._pool.submit(lambda: self._run_on(self._idle.get(), work, args))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        for worker in self._workers:
            worker.kill()
            worker.wait()

    def _run_on(
        self, worker: Worker | None, work: Callable[..., Result], args: tuple[Any, ...]
    ) -> Result:
        try:
            if worker and worker.stdin and worker.stdout:
                with suppress(OSError, EOFError, pickle.UnpicklingError):
                    pickle.dump((work, args), worker.stdin)
                    worker.stdin.flush()
                    return pickle.load(worker.stdout)
                with suppress(OSError):
                    worker.stdin.close()
                worker = None  # it has died, and this process takes over its share
            return work(*args)
        finally:
            self._idle.put(worker)


def _start() -> Worker:
    return subprocess.Popen(
        [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
    )


def _ready() -> None:
    """Load the compiled code."""
    analyse_file(np.eye(8, dtype=np.uint8) * 255, None)


def serve() -> None:
    gc.set_threshold(100_000)
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a decoder that prints must not write among the replies

    def answer() -> None:
        while True:
            work, args = pickle.load(sys.stdin.buffer)
            pickle.dump(work(*args), replies)
            replies.flush()

    with threads(1) as pool:
        pool.submit(answer).result()
