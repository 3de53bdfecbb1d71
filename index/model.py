"""The optional learned channel: DINOv2-small's class token, on ONNX Runtime."""

import hashlib
import os
import threading
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
import platformdirs

from graphs.arrays import Bytes, Floats, unit_rows
from index.errors import InputError

MODEL_NAME = "dinov2-small"
REPOSITORY = "facebook/dinov2-small"
WEIGHTS_FILE = "model.safetensors"
PATCH = 14  # pixels
PATCHES = 260  # about this many cover the whole frame
GRAPH_VERSION = 1  # part of the cached file's name: raise it when `model_graph` changes

_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)
_GPU_PROVIDERS = ("CUDAExecutionProvider", "ROCMExecutionProvider", "DmlExecutionProvider")
_loading = threading.Lock()


class Model:
    """Safe to share between threads; each call runs on one core, or on the GPU."""

    def __init__(self, name: str, download: bool) -> None:
        try:
            import onnxruntime
            from safetensors import safe_open
        except ImportError:
            raise InputError(
                'The model needs the learned extra: pip install ".[learned]" in the project'
            ) from None
        gpus = [name for name in _GPU_PROVIDERS if name in onnxruntime.get_available_providers()]
        weights = _weights_file(name, download)
        graph = _cached_graph(weights, quantised=not gpus)
        with safe_open(weights, "numpy") as tensors:
            self._positions = tensors.get_tensor("embeddings.position_embeddings")[0, 1:].astype(
                np.float32
            )
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        self._session = onnxruntime.InferenceSession(
            graph.read_bytes(), options, [*gpus, "CPUExecutionProvider"]
        )
        self._grid_positions = lru_cache(64)(self._resampled_positions)

    def embed(self, rgb: Bytes) -> Floats:
        """The unit embedding of (h, w, 3) RGB pixels."""
        pixels = model_input(rgb)
        rows, columns = pixels.shape[0] // PATCH, pixels.shape[1] // PATCH
        patches = pixels.reshape(rows, PATCH, columns, PATCH, 3).transpose(0, 2, 4, 1, 3)
        feed = {
            "patches": patches.reshape(1, rows * columns, -1),
            "positions": self._grid_positions(rows, columns),
        }
        return unit_rows(self._session.run(None, feed)[0].ravel())

    def _resampled_positions(self, rows: int, columns: int) -> Floats:
        side = round(len(self._positions) ** 0.5)
        parts = np.split(
            self._positions.reshape(side, side, -1), self._positions.shape[1] // 4, axis=2
        )
        grid = [cv2.resize(part, (columns, rows), interpolation=cv2.INTER_CUBIC) for part in parts]
        return np.concatenate(grid, axis=2).reshape(1, rows * columns, -1).astype(np.float32)


def model_input(rgb: Bytes) -> Floats:
    """The whole frame at about PATCHES patches, standardised."""
    height, width = rgb.shape[:2]
    rows = min(max(round((PATCHES * height / width) ** 0.5), 1), PATCHES)
    columns = min(max(round((PATCHES * width / height) ** 0.5), 1), PATCHES)
    small = cv2.resize(rgb, (columns * PATCH, rows * PATCH), interpolation=cv2.INTER_AREA)
    return np.asarray((small / np.float32(255) - _MEAN) / _DEVIATION, np.float32)


def model_setting(given: str | os.PathLike[str]) -> str:
    """What a collection remembers of `--model`: the name, or a folder's absolute path."""
    if given in (MODEL_NAME, REPOSITORY):
        return MODEL_NAME
    folder = Path(given).expanduser().resolve()
    if not (folder / WEIGHTS_FILE).is_file():
        raise InputError(
            f"Unknown model {given}: give {MODEL_NAME}, or a folder that holds its {WEIGHTS_FILE}."
        )
    return str(folder)


_models: dict[str, Model] = {}


def load_model(name: str, download: bool = True) -> Model:
    """Raises InputError where the extra or the weights cannot be had."""
    with _loading:
        if name not in _models:
            _models[name] = Model(name, download)
        return _models[name]


def _weights_file(name: str, download: bool) -> Path:
    if name != MODEL_NAME:
        return Path(model_setting(name)) / WEIGHTS_FILE
    import huggingface_hub

    cached = huggingface_hub.try_to_load_from_cache(REPOSITORY, WEIGHTS_FILE)
    if isinstance(cached, str):
        return Path(cached)
    if not download:
        raise InputError(
            f"The weights of {MODEL_NAME} are not on this machine: "
            "run `contourdb index` to fetch them."
        )
    try:
        return Path(huggingface_hub.hf_hub_download(REPOSITORY, WEIGHTS_FILE))
    except Exception as error:  # the hub client raises its transport's errors as well as its own
        raise InputError(
            f"Could not download {REPOSITORY} from Hugging Face ({type(error).__name__}). "
            "Nothing was changed. "
            f"Try again, or give --model a folder that holds its {WEIGHTS_FILE}."
        ) from error


def _cached_graph(weights: Path, quantised: bool) -> Path:
    status = weights.stat()
    key = repr(
        (
            os.fsencode(weights.resolve()),
            status.st_size,
            status.st_mtime_ns,
            quantised,
            GRAPH_VERSION,
        )
    )
    path = (
        platformdirs.user_cache_path("contourdb")
        / f"{MODEL_NAME}-{hashlib.sha256(key.encode()).hexdigest()[:16]}.onnx"
    )
    if not path.exists():
        from index.model_graph import build_graph

        graph, partial = build_graph(weights, quantised), path.with_suffix(f".{os.getpid()}.part")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(graph)
            partial.replace(path)
        except OSError as error:
            raise InputError(
                f"Cannot cache the model in {path.parent}: {error.strerror}."
            ) from error
    return path
