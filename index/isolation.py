"""Running decoders in worker processes, so that one that crashes, hangs or swells costs one file.

Each calling thread borrows a lane, which is a pool of one process, and watches its time and memory.
"""

import atexit
import faulthandler
import gc
import multiprocessing
import os
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Future, wait
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from multiprocessing import resource_tracker
from typing import Any, TypeVar

import loky.backend.resource_tracker
import psutil

from index.errors import ContourdbError, MachineError, PassingError, PictureError
from index.progress import abandoned, log

Result = TypeVar("Result")
Task = Callable[[], object]

SHARED_MEMORY = 400_000_000  # bytes that a task may take beside others
MOST_MEMORY = 1_400_000_000  # ... and alone, so that with both processes it stays under 2 GB
LONGER_ALONE = 5  # times its seconds
LONGER_BY_CLOCK = 20  # times its seconds of processor time, for a task that only waits
POLL_SECONDS = 0.02
MOST_LANES = 32  # one process cannot store pictures faster than these analyse them
TOO_LARGE = "reading it would take more than 2 GB of memory"

_ENVIRONMENT = {
    "PYTHONSAFEPATH": "1",  # no module may come from the folder that the user happens to be in
    "PYTHONWARNINGS": "ignore",
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e18",  # loky would replace the process that is being watched
    "MALLOC_MMAP_THRESHOLD_": "32000000",  # glibc would fetch each picture's arrays afresh
    "MALLOC_TRIM_THRESHOLD_": "64000000",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
}

_allowed: int | None = None  # in a worker: the bytes that its task may take


class _CrowdedError(ContourdbError):
    """The task needs more memory than it may take beside others."""


class _DeathError(Exception):
    """The worker has ended."""


def isolated(work: Callable[[], Result], seconds: float, ready: Task | None = None) -> Result:
    """Do `work` in a worker, within so much processor time. Raises PictureError if it is stopped.

    `ready` is run first, once in each worker, with no limits.
    """
    if _allowed is not None:
        return work()
    with suppress(_CrowdedError):
        return _twice(work, seconds, SHARED_MEMORY, ready)
    with _lanes.alone:
        try:
            return _twice(work, seconds * LONGER_ALONE, MOST_MEMORY, ready)
        except _CrowdedError:
            raise PictureError(TOO_LARGE) from None


def reserve(memory: float) -> None:
    """A decoder says what it is about to take, which spares the time of finding that out."""
    if _allowed is not None and memory > _allowed:
        raise _CrowdedError


def prestart(count: int = 1) -> None:
    """Let workers start while this process is busy with something else."""
    with suppress(MachineError):  # it is raised again where a worker is needed
        _lanes.idle += [_Lane() for _ in range(min(count, MOST_LANES) - len(_lanes.idle))]


def rest() -> None:
    """End the idle workers but one."""
    with suppress(IndexError):
        while True:
            _lanes.idle.pop(1).close()


def _twice(work: Callable[[], Result], seconds: float, memory: int, ready: Task | None) -> Result:
    """A death may be the machine's doing, or that of damage that an earlier file left."""
    deaths: list[str] = []
    while len(deaths) < 2:
        with _lanes.borrowed(fresh=bool(deaths)) as lane:
            try:
                result = lane.run(work, seconds, memory, ready)
            except _DeathError as death:
                deaths.append(str(death))
                continue
        if deaths:
            log.warning("A worker process ended (%a), and another did its work.", deaths[0])
        return result
    if "SIGKILL" in deaths[-1]:
        raise PassingError("its worker was killed, perhaps for lack of memory")
    raise PictureError(f"it crashes the decoder ({deaths[-1]})")


class _Lane:
    def __init__(self) -> None:
        self.open, self._readied = True, set[str]()
        self._process: psutil.Process | None = None
        try:
            with _lanes.starting, _spawning():
                handle, self._log = tempfile.mkstemp(prefix="contourdb-", suffix=".log")
                self._output = os.fdopen(handle, "rb", buffering=0)
                self._pool = loky.ProcessPoolExecutor(
                    1, initializer=_settle, initargs=(os.getpid(), self._log)
                )
                self._started = self._pool.submit(os.getpid)
        except OSError as error:
            raise MachineError(
                f"Cannot start the process that reads pictures: {error.strerror}."
            ) from error

    def run(
        self, work: Callable[[], Result], seconds: float, memory: int, ready: Task | None
    ) -> Result:
        try:
            process = self._process = self._process or self._identified()
            if ready and repr(ready) not in self._readied:
                self._await(self._pool.submit(ready), self._relay)
                self._readied.add(repr(ready))
            watch = _watcher(process, seconds, memory)
            return self._await(
                self._pool.submit(_run, work, memory, seconds * LONGER_BY_CLOCK), watch
            )
        except BrokenExecutor as error:
            raise _DeathError(self._last_words(error)) from None

    def _identified(self) -> psutil.Process:
        try:
            return psutil.Process(self._await(self._started, lambda: None))
        except (BrokenExecutor, psutil.Error) as error:
            raise MachineError(
                f"Cannot start the process that reads pictures: {self._last_words(error)}."
            ) from None

    def _await(self, future: Future[Result], watch: Task) -> Result:
        try:
            while not wait([future], POLL_SECONDS).done:
                if abandoned():
                    raise CancelledError
                watch()
        except BaseException:
            self.close()
            raise
        return future.result()

    def _printed(self) -> list[str]:
        self._output.seek(0)
        return self._output.read(4096).decode(errors="replace").strip().splitlines()

    def _relay(self) -> None:
        """Such as that it is compiling, which every worker says."""
        with _lanes.starting:
            for line in self._printed():
                if line not in _lanes.relayed:
                    _lanes.relayed.add(line)
                    log.warning("%s", line)

    def _last_words(self, error: Exception) -> str:
        """The signal that ended the worker, and what it printed."""
        cause = str(error).partition("{")[2].partition("}")[0].partition("(")[0]
        lines = (self._printed() if self.open else None) or [""]
        said = lines[-1 if lines[0].startswith(("Traceback", "Exception")) else 0]
        self.close()
        return ": ".join(filter(None, [cause, said[:200]]))

    def close(self) -> None:
        if self.open:
            self.open = False
            if self._process:
                with suppress(psutil.Error):
                    self._process.kill()
            self._pool.shutdown(kill_workers=True)
            self._output.close()
            with suppress(OSError):
                os.unlink(self._log)


def _watcher(process: psutil.Process, seconds: float, memory: int) -> Task:
    """It raises once the process has taken more than this since now."""

    def used() -> tuple[float, int]:
        try:
            return sum(process.cpu_times()[:2]), process.memory_info().rss
        except psutil.Error:  # it has died, which its pool is about to say
            return 0, 0

    before = used()

    def watch() -> None:
        now = used()
        if now[1] - before[1] > memory:
            raise _CrowdedError
        if now[0] - before[0] > seconds:
            raise PictureError(f"reading it takes more than {seconds:.0f} seconds")

    return watch


class _Lanes:
    def __init__(self) -> None:
        self.idle: list[_Lane] = []
        self.relayed: set[str] = set()
        self.starting, self.alone = threading.Lock(), threading.Lock()
        self._vacancies = threading.Semaphore(MOST_LANES)

    @contextmanager
    def borrowed(self, fresh: bool) -> Iterator[_Lane]:
        with self._vacancies:
            if abandoned():
                raise CancelledError
            lane = None
            with suppress(IndexError):
                lane = None if fresh else self.idle.pop()
            lane = lane or _Lane()
            try:
                yield lane
            finally:
                self.idle += [lane] * lane.open


_lanes = _Lanes()
if os.name == "posix":  # a forked child must not talk to its parent's workers
    os.register_at_fork(after_in_child=lambda: globals().update(_lanes=_Lanes()))


@contextmanager
def _spawning() -> Iterator[None]:
    """What a new worker, and the helpers that loky starts with it, must inherit."""
    with ExitStack() as stack:
        for name, value in _ENVIRONMENT.items():
            stack.callback(_set_variable, name, os.environ.get(name))
            _set_variable(name, value)
        # A daemon, such as a Dask worker, may have no children. Ours end by themselves with it.
        this = multiprocessing.current_process()
        stack.callback(setattr, this, "daemon", this.daemon)
        this.daemon = False
        if os.name == "posix":  # Ctrl-C reaches the whole group, and is the parent's to answer
            for tracker in (resource_tracker, loky.backend.resource_tracker):
                tracker.ensure_running()  # which unblocks the signal
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
        yield


def _set_variable(name: str, value: str | None) -> None:
    if value is None:
        del os.environ[name]
    else:
        os.environ[name] = value


def _settle(parent: int, log_file: str) -> None:
    """A worker's first steps."""
    global _allowed
    _allowed = MOST_MEMORY
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.set_threshold(100_000)
    output = os.open(log_file, os.O_WRONLY | os.O_APPEND)
    for stream in (1, 2):
        os.dup2(output, stream)
    with suppress(OSError):  # Windows keeps the name until the lane closes
        os.unlink(log_file)
    threading.Thread(target=_end_with, args=[parent], daemon=True).start()
    atexit.register(os._exit, 0)  # it has nothing to tidy, and its parent is waiting
    import_module("index.decoding.pixels")
    os.chdir(os.path.abspath(os.sep))  # else it would keep a drive from being ejected


def _end_with(parent: int) -> None:
    first = os.getppid()
    while os.getppid() == first and psutil.pid_exists(parent):
        time.sleep(0.5)
    os._exit(1)


def _run(work: Callable[[], Any], memory: int, most_seconds: float) -> Any:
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
