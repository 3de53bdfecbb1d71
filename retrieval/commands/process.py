"""Settings of the command line's own process, which a library must not make for its caller."""

import gc
import io
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache

INTERRUPTED = 130  # the exit status after Ctrl-C
GRACE_SECONDS = 1.5  # after Ctrl-C, for a command to end by itself


def prepare_process() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # or each OpenBLAS starts idle threads
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows has the system's code page
        sys.stdout.reconfigure(encoding="utf-8")
    with suppress(ImportError, ValueError, OSError):  # each large shard is an open file
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard % 2**63, 10_240)), hard))
    if threading.current_thread() is threading.main_thread():
        _watch_for_ctrl_c()


@cache
def _watch_for_ctrl_c() -> socket.socket:
    """Start a thread that exits the process soon after Ctrl-C. Returns the socket to keep open.

    Python handles a signal only between bytecodes, and a call into a library can be long. Exiting
    abruptly is as safe as a kill, which loses nothing that was committed.
    """
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    signal.set_wakeup_fd(writer.fileno())

    def watch() -> None:
        while reader.recv(1) != bytes([signal.SIGINT]):
            pass
        time.sleep(GRACE_SECONDS)
        if sys.stderr.isatty():
            os.write(2, b"\x1b[?25h\n")  # a progress bar hides the cursor
        os._exit(INTERRUPTED)

    threading.Thread(target=watch, daemon=True).start()
    return writer


@contextmanager
def without_garbage_collection() -> Iterator[None]:
    """Pause garbage collection for brief work: importing numba makes many objects, no garbage."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
