"""Timing whole processes and warm calls."""

import json
import re
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
import psutil

SAMPLE_SECONDS = 0.02
SAMPLING_SHARE = 0.02  # of a core, at most


@dataclass(frozen=True, slots=True)
class Run:
    seconds: float
    memory_mb: float  # the peak of all its processes together, mapped files included
    output: bytes

    def __str__(self) -> str:
        digits = (self.seconds < 1) + (self.seconds < 100)
        return f"{self.seconds:,.{digits}f} ({self.memory_mb:,.0f})"

    @property
    def json(self) -> Any:
        return json.loads(self.output.splitlines()[-1])


def process(*command: object, stdin: str = "") -> Run:
    began = time.perf_counter()
    with subprocess.Popen(
        list(map(str, command)),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as child:
        assert child.stdin and child.stdout
        ended, samples = threading.Event(), [0.0]
        threading.Thread(target=_sample_memory, args=[child.pid, ended, samples]).start()
        child.stdin.write(stdin.encode())
        child.stdin.close()
        output = child.stdout.read()
        status = child.wait()
        ended.set()
    if status:
        raise RuntimeError(f"{command} failed")
    return Run(time.perf_counter() - began, max(samples), output)


def memory_mb(process: int) -> float:
    """A process's resident pages, and those that its workers have of their own."""
    parent = psutil.Process(process)
    return (parent.memory_info().rss + _workers_bytes(parent)) / 1e6


def _workers_bytes(parent: psutil.Process) -> int:
    return sum(one.memory_full_info().uss for one in parent.children(recursive=True))


def _sample_memory(process: int, ended: threading.Event, samples: list[float]) -> None:
    """As `memory_mb`. Workers are slow to measure, and are measured less often."""
    parent, workers, due = psutil.Process(process), 0, 0.0
    while not ended.wait(SAMPLE_SECONDS):
        with suppress(psutil.Error):
            if time.monotonic() > due:
                began, workers = time.thread_time(), _workers_bytes(parent)
                due = time.monotonic() + (time.thread_time() - began) / SAMPLING_SHARE
            samples.append((parent.memory_info().rss + workers) / 1e6)


def contourdb(*arguments: object) -> Run:
    return process(sys.executable, "-m", "cli", *arguments)


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def median_ms[Item](work: Callable[[Item], object], items: Iterable[Item]) -> float:
    """After one call to warm up."""
    items = list(items)
    work(items[0])
    return 1000 * statistics.median(seconds(lambda item=item: work(item)) for item in items)  # type: ignore[misc]


@contextmanager
def served(db: Path) -> Iterator[tuple[httpx.Client, int]]:
    """A client of the JSON API, and the server's process."""
    command = [sys.executable, "-m", "cli", "serve", "--port", "0", "--db", str(db)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = next(
                found[0]
                for line in server.stderr or []
                if (found := re.search(r"http://\S+", line))
            )
            with httpx.Client(base_url=address + "api", timeout=600, trust_env=False) as client:
                yield client, server.pid
        finally:
            server.kill()
