"""Running a model's ONNX graph, which is built once and kept in the user's cache folder."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import platformdirs

from index.errors import InputError
from index.paths import stamp_of

GRAPH_VERSION = 1  # part of a cached file's name: raise it when any builder changes

_GPU_PROVIDERS = ("CUDAExecutionProvider", "ROCMExecutionProvider", "DmlExecutionProvider")


def open_session(weights: Path, name: str, build: Callable[[bool], bytes]) -> Any:
    """`build` is told whether to quantise, which it should on a CPU."""
    # Its official builds report to Microsoft unless this is set before the import.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # for Windows, and where it was imported before

    gpus = [kind for kind in _GPU_PROVIDERS if kind in onnxruntime.get_available_providers()]
    graph = cached(
        weights, f"{name}-{GRAPH_VERSION}{'-int8' * (not gpus)}.onnx", lambda: build(not gpus)
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(
        graph.read_bytes(), options, [*gpus, "CPUExecutionProvider"]
    )


def cached(weights: Path, name: str, make: Callable[[], bytes]) -> Path:
    """A file that is derived from these weights, and made again when they change."""
    key = repr((os.fsencode(weights.resolve()), stamp_of(weights.stat())))
    digest = hashlib.sha256(key.encode()).hexdigest()[:16]
    path = platformdirs.user_cache_path("contourdb") / f"{digest}-{name}"
    if not path.exists():
        content, partial = make(), path.with_suffix(f".{os.getpid()}.part")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(content)
            partial.replace(path)
        except OSError as error:
            raise InputError(
                f"Cannot cache the model in {path.parent}: {error.strerror}."
            ) from error
    return path
