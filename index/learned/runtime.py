"""Running a model's ONNX graph, which is built once and kept in the user's cache folder."""

import hashlib
import os
import threading
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import platformdirs

from graphs.arrays import Floats, unit_rows
from index.errors import InputError
from index.machine import cores
from index.paths import stamp_of

GRAPH_VERSION = 3  # part of a cached file's name: raise it when any builder changes
MOST_THREADS = 4  # for one call
NO_EXTRA = 'The model needs the learned extra: pip install ".[learned]" in the project'

_GPU_PROVIDERS = ("CUDAExecutionProvider", "ROCMExecutionProvider", "DmlExecutionProvider")


def runtime() -> Any:
    # Its official builds report to Microsoft unless this is set before the import.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    try:
        import onnxruntime
    except ImportError:
        raise InputError(NO_EXTRA) from None
    onnxruntime.disable_telemetry_events()  # for Windows, and where it was imported before
    return onnxruntime


class Tower:
    """One network. A session is opened when it is first used, since most processes use one."""

    def __init__(self, weights: Path, name: str) -> None:
        runtime()  # so that a missing onnxruntime is reported now
        self._open, self._opening = cache(partial(_open_session, weights, name)), threading.Lock()

    def __call__(self, feed: dict[str, Floats], alone: bool) -> Floats:
        """The rows of the network's output, at unit length.

        A call that is `alone` takes several cores, which would slow calls that run side by side.
        """
        with self._opening:
            session = self._open(min(cores(), MOST_THREADS) if alone else 1)
        return unit_rows(session.run(None, feed)[0][0])


def _open_session(weights: Path, tower: str, threads: int) -> Any:
    """Open an ONNX session, quantised unless there is a GPU. `tower` is a function in `towers`."""
    onnxruntime = runtime()
    gpus = [kind for kind in _GPU_PROVIDERS if kind in onnxruntime.get_available_providers()]

    def build() -> bytes:
        try:
            from index.learned import towers
        except ImportError:
            raise InputError(NO_EXTRA) from None
        return getattr(towers, tower)(weights, not gpus)

    precision = "" if gpus else "-int8"
    graph = cached(weights, f"{tower}-{GRAPH_VERSION}{precision}.onnx", build)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(graph, options, [*gpus, "CPUExecutionProvider"])


def cached(weights: Path, name: str, make: Callable[[], bytes]) -> Path:
    """A file that is derived from these weights, and made again when they change."""
    key = repr((os.fsencode(weights.resolve()), stamp_of(weights.stat())))
    digest = hashlib.sha256(key.encode()).hexdigest()[:16]
    path = platformdirs.user_cache_path("contourdb") / f"{digest}-{name}"
    if not path.exists():
        content, draft = make(), path.with_suffix(f".{os.getpid()}.part")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(content)
            draft.replace(path)
        except OSError as error:
            raise InputError(
                f"Cannot cache the model in {path.parent}: {error.strerror}."
            ) from error
    return path
