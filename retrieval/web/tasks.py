"""Background tasks that the page starts, and that go on even if the page is closed."""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from typing import Any

from index.errors import CollectionError, ContourdbError, explained
from index.progress import Progress
from retrieval.display.terminal import say

Work = Callable[[Progress], list[str]]  # returns notes for the user


class Tasks:
    """Runs background tasks one at a time, since each writes to the collection."""

    def __init__(self, worded: Callable[[str], str]) -> None:
        self._worded = worded
        self._lock, self._ending = threading.Lock(), False
        self._name, self._stage = "", ("", 0, 0)
        self._done: Future[list[str]] = Future()
        self._done.set_result([])

    def start(self, name: str, work: Work) -> Future[list[str]]:
        """Start a task and return its future, or that of the running task with the same name."""
        with self._lock:
            if self._done.done():
                self._name, self._stage, self._done = name, ("Starting", 0, 0), Future()
                threading.Thread(target=self._run, args=[work, self._done], daemon=True).start()
            elif name != self._name:
                raise CollectionError(f"The server is still {self._name}. Try again after that.")
            return self._done

    def _run(self, work: Work, done: Future[list[str]]) -> None:
        try:
            notes = work(self._report)
        except BaseException as error:
            done.set_exception(error)
            if not self._ending:
                say(_reason(error))
        else:
            done.set_result(notes)
            say(*notes)

    def _report(self, stage: str, done: int, total: int) -> None:
        if self._ending:
            raise CancelledError
        self._stage = stage, done, total

    def state(self) -> dict[str, Any]:
        """The running task's progress, or else how the last task ended."""
        if not self._done.done():
            return {
                "running": self._name,
                **dict(zip(("stage", "done", "total"), self._stage, strict=True)),
            }
        error = self._done.exception()
        notes = [_reason(error)] if error else self._done.result()
        return {"running": None, "failed": bool(error), "notes": list(map(self._worded, notes))}

    def end(self) -> None:
        """Cancel the running task and wait for it. The next run resumes from what it committed."""
        self._ending = True
        self._done.exception()


def _reason(error: BaseException) -> str:
    if isinstance(error, OSError):
        return explained(error)
    return str(error) if isinstance(error, ContourdbError) else repr(error)
