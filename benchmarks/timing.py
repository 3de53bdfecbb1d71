"""Timing whole processes and warm calls."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

Item = TypeVar("Item")


@dataclass(frozen=True, slots=True)
class Run:
    seconds: float
    memory_mb: float  # peak resident, mapped files included
    output: bytes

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
        child.stdin.write(stdin.encode())
        child.stdin.close()
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed")
    return Run(time.perf_counter() - began, usage.ru_maxrss / 1000, output)


def contourdb(*arguments: object) -> Run:
    return process(sys.executable, "-m", "cli", *arguments)


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def median_ms(work: Callable[[Item], object], items: Iterable[Item]) -> float:
    """After one call to warm up."""
    items = list(items)
    work(items[0])
    return 1000 * statistics.median(seconds(lambda item=item: work(item)) for item in items)  # type: ignore[misc]
