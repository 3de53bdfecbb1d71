"""What the machine offers, and what a process can do without."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager


def cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def without_scipy_linalg() -> Iterator[None]:
    """Keep numba from importing scipy.linalg, which no kernel needs. Only for our own processes."""
    hidden = "scipy.linalg.cython_blas"
    sys.modules.setdefault(hidden, None)  # type: ignore[arg-type]
    try:
        yield
    finally:
        if sys.modules[hidden] is None:
            del sys.modules[hidden]
