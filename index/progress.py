"""How long work reports on itself."""

import logging
from collections.abc import Callable

Progress = Callable[[str, int, int], None]  # the stage, how many are done, and how many there are

log = logging.getLogger("contourdb")


def quiet(stage: str, done: int, total: int) -> None:
    """The `Progress` that tells nobody."""


def counting(progress: Progress, stage: str, total: int) -> Callable[[int], None]:
    """One stage, which is told only how many are done."""
    return lambda done: progress(stage, done, total)
