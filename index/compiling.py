"""Compiling the kernels of one kind of work on every core, before that work first runs.

numba compiles a kernel when it is first called, one at a time. `fitting/kernels.py` records the
calls that each kind of work makes, so that worker processes can fill numba's cache side by side.
A kernel that is not recorded is still compiled when it is called.
"""

import json
import pkgutil
import threading
from collections import deque
from contextlib import suppress
from functools import partial
from typing import Any, Literal, get_args

from numba import types

from graphs.fitted import FOLDER
from index.errors import ContourdbError
from index.isolation import isolated, stop_idle_workers
from index.machine import cores
from index.parallel import threads
from index.progress import Progress, quiet

Work = Literal["indexing", "photo", "drawing"]
Call = tuple[str, list[Any]]  # a kernel as "module:name", and its arguments' described types

CALLS_FILE = FOLDER / "kernels.json"
MOST_PROCESSES = 8  # more would only wait for the longest kernel
SECONDS = 600  # of processor time for one

_lock, _compiled = threading.Lock(), set[Work]()


def compile_for(work: Work, progress: Progress = quiet) -> None:
    """The quickest kernel goes first. If numba has that in its cache, the rest are taken to be."""
    with _lock:
        if work not in _compiled:
            calls = deque[Call](json.loads(CALLS_FILE.read_text())[work])
            if _compile(calls.pop()):
                _compile_all(calls, progress)
            _compiled.add(work)


def skip() -> None:
    """Leave every kernel in this process to be compiled when it is called."""
    _compiled.update(get_args(Work))


def _compile_all(calls: deque[Call], progress: Progress) -> None:
    def take_in_worker() -> None:
        with suppress(IndexError, ContourdbError):  # what a worker leaves is compiled when called
            while True:
                isolated(partial(_compile, calls.popleft()), SECONDS)

    helpers = min(cores(), MOST_PROCESSES) - 1
    with threads(helpers) as pool:
        jobs = [pool.submit(take_in_worker) for _ in range(helpers)]
        with suppress(IndexError):
            while True:
                progress("Compiling", 0, 0)
                _compile(calls.popleft())
        for job in jobs:
            job.result()
    stop_idle_workers()


def _compile(call: Call) -> bool:
    """Returns whether it had to be compiled."""
    kernel = pkgutil.resolve_name(call[0])
    before = kernel.stats.cache_misses.total()
    kernel.compile(tuple(map(_type_of, call[1])))
    return bool(kernel.stats.cache_misses.total() > before)


def described(kind: Any) -> Any:
    """A numba type as JSON can hold it."""
    if isinstance(kind, types.Array):
        return [str(kind.dtype), kind.ndim, kind.layout, not kind.mutable]
    if isinstance(kind, types.BaseTuple):
        named = getattr(kind, "instance_class", tuple)
        return {f"{named.__module__}:{named.__name__}": list(map(described, kind))}
    return str(kind)


def _type_of(description: Any) -> Any:
    match description:
        case [dtype, dimensions, layout, is_fixed]:
            return types.Array(_type_of(dtype), dimensions, layout, is_fixed)
        case dict():
            ((name, parts),) = description.items()
            return types.BaseTuple.from_types(
                list(map(_type_of, parts)), pkgutil.resolve_name(name)
            )
    return types.boolean if description == "bool" else getattr(types, description)
