"""How long work reports on itself, and learns that it is no longer wanted."""

import logging
import threading
from collections.abc import Callable

Progress = Callable[[str, int, int], None]  # the stage, how many are done, and how many there are

log = logging.getLogger("contourdb")
_thread = threading.local()


def quiet(stage: str, done: int, total: int) -> None:
    """The `Progress` that tells nobody."""


def counting(progress: Progress, stage: str, total: int) -> Callable[[int], None]:
    """One stage, which is told only how many are done."""
    return lambda done: progress(stage, done, total)


def wanted_until(event: threading.Event) -> None:
    """Tie this thread's work to an event."""
    _thread.ending = event


def abandoned() -> bool:
    return hasattr(_thread, "ending") and _thread.ending.is_set()
