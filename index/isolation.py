"""Running decoders in worker processes, so that a crash, hang or memory spike costs one file.

Each calling thread borrows one worker process, and watches its time and memory. A worker
has plain pipes, since a process pool waits for ever on a worker that dies while it answers.
"""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from functools import partial
from typing import IO, Any

import psutil

from index.errors import MachineError, PictureError, TransientError
from index.progress import is_cancelled, log
from index.worker import MemoryLimitError, is_worker, limited

Task = Callable[[], object]

SHARED_MEMORY = 400_000_000  # bytes that a task may take beside others
MOST_MEMORY = 1_400_000_000  # ... and alone, so that with both processes it stays under 2 GB
ALONE_TIME_FACTOR = 5  # times the time limit, for a task that runs alone
# A task that only waits is stopped after this many times its limit on processor time.
WALL_TIME_FACTOR = 20
POLL_SECONDS = 0.02
MOST_WORKERS = 32  # one process cannot store pictures faster than these analyse them
NO_WORKER = "Cannot start the process that reads pictures"
TOO_LARGE = "reading it would take more than 2 GB of memory"

_ENVIRONMENT = {
    "PYTHONSAFEPATH": "1",  # no module may come from the folder that the user happens to be in
    "PYTHONWARNINGS": "ignore",
    "MALLOC_MMAP_THRESHOLD_": "32000000",  # glibc would fetch each picture's arrays afresh
    "MALLOC_TRIM_THRESHOLD_": "64000000",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
}


class _WorkerExitError(Exception):
    """The worker has ended."""


def isolated[Result](
    work: Callable[[], Result], seconds: float, ready: Task | None = None
) -> Result:
    """Do `work` in a worker, within so much processor time. Raises PictureError if it is stopped.

    `ready` is run first, once in each worker, with no limits.
    """
    if is_worker():
        return work()
    with suppress(MemoryLimitError):
        return _with_retry(work, seconds, SHARED_MEMORY, ready)
    with _pool.alone:
        try:
            return _with_retry(work, seconds * ALONE_TIME_FACTOR, MOST_MEMORY, ready)
        except MemoryLimitError:
            raise PictureError(TOO_LARGE) from None


def prestart(module: str, count: int = 1) -> None:
    """Let workers start, and import their tasks' module, while this process does something else."""
    with suppress(MachineError):  # it is raised again where a worker is needed
        _pool.idle += [_Worker(module) for _ in range(min(count, MOST_WORKERS) - len(_pool.idle))]


def stop_idle_workers() -> None:
    """End the idle workers but one."""
    with suppress(IndexError):
        while True:
            _pool.idle.pop(1).close()


def _with_retry[Result](
    work: Callable[[], Result], seconds: float, memory: int, ready: Task | None
) -> Result:
    """Do `work`, and retry once in a fresh worker if the first one dies.

    The cause may be the machine, or damage that an earlier file left in the worker.
    """
    deaths: list[str] = []
    while len(deaths) < 2:
        with _pool.borrowed(fresh=bool(deaths)) as worker:
            try:
                result = worker.run(work, seconds, memory, ready)
            except _WorkerExitError as death:
                deaths.append(str(death))
                continue
        if deaths:
            log.warning("A worker process ended (%a), and another did its work.", deaths[0])
        return result
    if "SIGKILL" in deaths[-1]:
        raise TransientError("its worker was killed, perhaps for lack of memory")
    raise PictureError(f"it crashes the decoder ({deaths[-1]})")


def _scratch_file() -> IO[bytes]:
    """A temporary file, in memory where possible, so that a search needs no disk space."""
    if hasattr(os, "memfd_create"):
        return open(os.memfd_create("worker"), "a+b", buffering=0)
    return tempfile.TemporaryFile("a+b", buffering=0)


class _Worker:
    def __init__(self, *modules: str) -> None:
        self.open, self._prepared = True, set[str]()
        self._watched: psutil.Process | None = None
        path = os.pathsep.join(map(os.path.abspath, sys.path))
        try:
            self._output = _scratch_file()
            self._process = subprocess.Popen(
                [sys.executable, "-c", "from index.worker import serve; serve()", *modules],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._output,
                cwd=os.path.abspath(os.sep),  # else it would keep a drive from being ejected
                env=os.environ | _ENVIRONMENT | {"PYTHONPATH": path},
                start_new_session=True,  # Ctrl-C is the parent's to answer
            )
        except OSError as error:
            raise MachineError(f"{NO_WORKER}: {error.strerror}.") from error
        self._pipe_thread = ThreadPoolExecutor(1)

    def run[Result](
        self, work: Callable[[], Result], seconds: float, memory: int, ready: Task | None
    ) -> Result:
        process = self._watched = self._watched or self._real_process()
        if ready and repr(ready) not in self._prepared:
            self._ask(ready, self._relay)
            self._prepared.add(repr(ready))
        task = partial(limited, work, memory, seconds * WALL_TIME_FACTOR)
        return self._ask(task, _watcher(process, seconds, memory))

    def _real_process(self) -> psutil.Process:
        """The worker's real process. On Windows, the one that was started is only a launcher."""
        try:
            return psutil.Process(self._ask(os.getpid, lambda: None))
        except (_WorkerExitError, psutil.Error) as error:
            raise MachineError(f"{NO_WORKER}: {error}.") from None

    def _ask[Result](self, task: Callable[[], Result], watch: Task) -> Result:
        try:
            future = self._pipe_thread.submit(self._exchange, task)
            while not wait([future], POLL_SECONDS).done:
                if is_cancelled():
                    raise CancelledError
                watch()
            result, error = future.result()
        except BaseException:
            self.close()
            raise
        if error:
            raise error
        return result

    def _exchange(self, task: Task) -> tuple[Any, Exception | None]:
        tasks, answers = self._process.stdin, self._process.stdout
        assert tasks and answers
        try:
            pickle.dump(task, tasks, pickle.HIGHEST_PROTOCOL)
            tasks.flush()
            return pickle.load(answers)
        except OSError, EOFError, pickle.UnpicklingError:
            raise _WorkerExitError(self._exit_reason()) from None

    def _printed(self) -> list[str]:
        self._output.seek(0)
        return self._output.read(4096).decode(errors="replace").strip().splitlines()

    def _relay(self) -> None:
        """Log what the worker printed, such as that it is compiling, unless another said it."""
        with _pool.relaying:
            for line in self._printed():
                if line not in _pool.relayed:
                    _pool.relayed.add(line)
                    log.warning("%s", line)

    def _exit_reason(self) -> str:
        """The signal that ended the worker, and what it printed."""
        status = self._process.wait()
        cause = signal.Signals(-status).name if status < 0 else f"status {status}"
        lines = self._printed() or [""]
        said = lines[-1 if lines[0].startswith(("Traceback", "Exception")) else 0]
        return ": ".join(filter(None, [cause, said[:200]]))

    def close(self) -> None:
        if self.open:
            self.open = False
            with suppress(psutil.Error):
                (self._watched or self._process).kill()
            self._pipe_thread.shutdown()
            with suppress(OSError), self._output, self._process:  # closes the pipes, and reaps it
                pass


def _watcher(process: psutil.Process, seconds: float, memory: int) -> Task:
    """A check that raises once the process has used this much more time or memory than now."""

    def used() -> tuple[float, int]:
        try:
            return sum(process.cpu_times()[:2]), process.memory_info().rss
        except psutil.Error:  # the worker has died, which its pipe is about to report
            return 0, 0

    before = used()

    def watch() -> None:
        now = used()
        if now[1] - before[1] > memory:
            raise MemoryLimitError
        if now[0] - before[0] > seconds:
            raise PictureError(f"reading it takes more than {seconds:.0f} seconds")

    return watch


class _WorkerPool:
    def __init__(self) -> None:
        self.idle: list[_Worker] = []
        self.relayed: set[str] = set()
        self.relaying, self.alone = threading.Lock(), threading.Lock()
        self._slots = threading.Semaphore(MOST_WORKERS)

    @contextmanager
    def borrowed(self, fresh: bool) -> Iterator[_Worker]:
        with self._slots:
            if is_cancelled():
                raise CancelledError
            worker = None
            with suppress(IndexError):
                worker = None if fresh else self.idle.pop()
            worker = worker or _Worker()
            try:
                yield worker
            finally:
                if worker.open:
                    self.idle.append(worker)


_pool = _WorkerPool()
if os.name == "posix":  # a forked child must not talk to its parent's workers
    os.register_at_fork(after_in_child=lambda: globals().update(_pool=_WorkerPool()))
