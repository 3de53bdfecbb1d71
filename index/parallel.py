"""Threads over all cores. The kernels release the GIL, and the libraries are held to one thread."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import cv2
import faiss
from threadpoolctl import ThreadpoolController

from index.machine import cores
from index.progress import cancel_on

_holders = 0
_holding = threading.Lock()
_restore = ExitStack()


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def _single_threaded_libraries() -> Iterator[None]:
    """Hold BLAS and OpenCV to one thread.

    The settings are process-wide, so the first caller in changes them and the last out restores
    them.
    """
    global _holders
    with _holding:
        if not _holders:
            _restore.enter_context(_libraries().limit(limits=1, user_api="blas"))
            _restore.callback(cv2.setNumThreads, cv2.getNumThreads())
            cv2.setNumThreads(1)
        _holders += 1
    try:
        yield
    finally:
        with _holding:
            _holders -= 1
            if not _holders:
                _restore.close()


@contextmanager
def threads(count: int | None = None) -> Iterator[Executor]:
    """A pool whose unfinished work is dropped on the way out."""
    ending = threading.Event()

    def settle() -> None:
        faiss.omp_set_num_threads(1)
        cancel_on(ending)

    with _single_threaded_libraries():
        pool = ThreadPoolExecutor(count or cores(), initializer=settle)
        try:
            yield pool
        finally:
            ending.set()
            pool.shutdown(cancel_futures=True)


class Inline(Executor):
    """Runs work at once, for a caller that is itself one of a pool's threads."""

    def submit[Result](
        self, work: Callable[..., Result], /, *args: Any, **keywords: Any
    ) -> Future[Result]:
        future: Future[Result] = Future()
        future.set_result(work(*args, **keywords))
        return future


def in_order[Item, Result](
    pool: Executor | Callable[[Item], Executor],
    work: Callable[[Item], Result],
    items: Iterable[Item],
    ahead: int = 0,
) -> Iterator[Result]:
    """Like `pool.map`, but takes only a few items ahead of the results, so memory is bounded.

    `pool` may be a function that chooses one for each item.
    """
    pending: deque[Future[Result]] = deque()
    limit = ahead or 8 * cores()
    for item in items:
        pending.append((pool if isinstance(pool, Executor) else pool(item)).submit(work, item))
        if len(pending) > limit:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()
