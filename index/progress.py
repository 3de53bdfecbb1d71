"""How long work reports on itself, and learns that it is no longer wanted."""

import logging
import threading
from collections.abc import Callable

Progress = Callable[[str, int, int], None]  # the stage, how many are done, and how many there are

log = logging.getLogger("contourdb")
_thread = threading.local()


def quiet(stage: str, done: int, total: int) -> None:
    """A `Progress` callback that reports nothing."""


def counting(progress: Progress, stage: str, total: int) -> Callable[[int], None]:
    """A callback for one stage, which takes only the number of items done."""
    return lambda done: progress(stage, done, total)


def cancel_on(event: threading.Event) -> None:
    """Have this thread's work count as cancelled once the event is set."""
    _thread.ending = event


def is_cancelled() -> bool:
    return hasattr(_thread, "ending") and _thread.ending.is_set()
