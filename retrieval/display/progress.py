"""Showing the progress of long work: a bar with the rate and the time left."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from typing import Any

from index.progress import Progress
from retrieval.display.terminal import say

LOG_SECONDS = 10  # between lines, where stderr is a file


class _Bar:
    """A progress bar that starts on the first report, so that quick commands never import rich."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack, self._stage = stack, ""
        self._began = self._logged = time.monotonic()
        self._bar: Any = None

    def __call__(self, stage: str, done: int, total: int) -> None:
        now = time.monotonic()
        if stage != self._stage:
            self._stage, self._began = stage, self._began if done else now
        rate = done / max(now - self._began, 1e-3)
        left = round((total - done) / rate) if done else 0
        text = f"{done:,}/{total:,}  {rate:.0f}/s  {timedelta(seconds=left)} left"
        if sys.stderr.isatty():
            self._draw(stage, done, total, text if done else "")
        elif done and now - self._logged > LOG_SECONDS:
            self._logged = now
            say(f"{stage} {text}")
        if done and done >= total:
            self._began = now

    def _draw(self, stage: str, done: int, total: int, text: str) -> None:
        if self._bar is None:
            from rich.console import Console
            from rich.progress import BarColumn
            from rich.progress import Progress as Display

            columns = ("{task.description}", BarColumn(), "{task.fields[text]}")
            self._bar = Display(
                *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
            )
            self._bar.add_task(stage, total=None, text="")
            self._stack.enter_context(self._bar)
        self._bar.update(0, description=stage, completed=done, total=total or None, text=text)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    with ExitStack() as stack:
        yield _Bar(stack)
