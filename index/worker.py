"""A worker process: it does the tasks that arrive on its input, and answers on its output."""

import faulthandler
import gc
import os
import pickle
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from importlib import import_module
from typing import Any

from index.errors import ContourdbError
from index.machine import without_scipy_linalg

_allowed: float | None = None  # in a worker: the bytes that its task may take


class MemoryLimitError(ContourdbError):
    """The task needs more memory than it may take beside others."""


def is_worker() -> bool:
    return _allowed is not None


def reserve(memory: float) -> None:
    """Declare the memory that a decoder is about to take, so that too much fails at once."""
    if _allowed is not None and memory > _allowed:
        raise MemoryLimitError


def serve() -> None:
    """Run tasks until the input ends. Each answer is a result and an exception, one of them None.

    The process's arguments name modules to import before the first task comes.
    """
    global _allowed
    _allowed = float("inf")
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.set_threshold(100_000)
    tasks, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a decoder prints
    threading.Thread(target=_end_with, args=[os.getppid()], daemon=True).start()
    with without_scipy_linalg():
        for module in sys.argv[1:]:
            import_module(module)
        while tasks.peek(1):
            try:
                answer = pickle.dumps((pickle.load(tasks)(), None), pickle.HIGHEST_PROTOCOL)
            except Exception as error:
                error.add_note(traceback.format_exc())
                answer = pickle.dumps((None, error))
            answers.write(answer)
            answers.flush()
    os._exit(0)  # the worker has nothing to clean up


def _end_with(parent: int) -> None:
    """Exit when the parent does.

    The end of input is not enough: the parent's forked children keep it open, and a task may never
    end.
    """
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def limited(work: Callable[[], Any], memory: int, most_seconds: float) -> Any:
    global _allowed
    _allowed = memory
    os.ftruncate(2, 0)
    faulthandler.disable()  # the output should be the decoder's own
    # This needs neither the GIL nor a living parent.
    faulthandler.dump_traceback_later(most_seconds, exit=True)
    try:
        return work()
    finally:
        faulthandler.cancel_dump_traceback_later()
