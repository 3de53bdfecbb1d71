"""From `--model` to an encoder: finding the weights, telling them apart, and loading them once."""

import hashlib
import os
import threading
from contextlib import suppress
from functools import partial
from pathlib import Path

from index.errors import InputError
from index.learned import dinov2, siglip
from index.learned.encoder import Architecture, Encoder
from index.learned.runtime import NO_EXTRA, cached
from index.progress import log
from index.store.embeddings import Model

ARCHITECTURES = [siglip.ARCHITECTURE, dinov2.ARCHITECTURE]
LONGEST_WAIT = 3600  # seconds, for the hub to answer
WEIGHTS_FILE = "model.safetensors"

_loading = threading.Lock()
_loaded: dict[Model, Encoder] = {}


def model_source(given: str | os.PathLike[str]) -> str:
    """A model's name, or the absolute path of a folder of its weights."""
    for architecture in ARCHITECTURES:
        if given in (architecture.name, architecture.repository):
            return architecture.name
    folder = Path(given).expanduser().resolve()
    if not (folder / WEIGHTS_FILE).is_file():
        names = " or ".join(architecture.name for architecture in ARCHITECTURES)
        raise InputError(
            f"Unknown model {given}: give {names}, or a folder that holds its {WEIGHTS_FILE}."
        )
    return str(folder)


def identified(source: str) -> Model:
    """The model that a name or a folder stands for just now."""
    named = _named(source)
    return Model(source, named.identity if named else _identity(weights_file(source, False)))


def same_model(one: Model, other: Model) -> bool:
    """Whether two models' embeddings can be compared. The same weights may lie in two places."""
    try:
        ours, theirs = (
            model if model.identity else identified(model.source) for model in (one, other)
        )
    except InputError:
        return one.source == other.source
    return ours.identity == theirs.identity


def load_encoder(model: Model, download: bool = True) -> Encoder:
    """A model's encoder, loaded once. Raises InputError if the extra or its weights are missing."""
    with _loading:
        if model not in _loaded:
            try:
                _loaded[model] = _load(model, download)
            except ImportError:
                raise InputError(NO_EXTRA) from None
        return _loaded[model]


def checked_weights(model: Model, download: bool) -> Path:
    weights = weights_file(model.source, download)
    if model.identity not in (None, _identity(weights)):
        raise InputError(
            f"{weights} has changed since the collection's embeddings were made. "
            "Give its folder to `contourdb index --model` to make them again."
        )
    return weights


def _load(model: Model, download: bool) -> Encoder:
    from safetensors import SafetensorError, safe_open

    weights = checked_weights(model, download)
    with suppress(SafetensorError, KeyError), safe_open(weights, "numpy") as tensors:
        names = tensors.keys()
        shapes = {name: tensors.get_slice(name).get_shape() for name in names}
        for architecture in ARCHITECTURES:
            if architecture.recognises(shapes):
                return architecture.load(weights)
    names = " or ".join(architecture.name for architecture in ARCHITECTURES)
    raise InputError(f"{weights} does not hold the weights of {names}.")


def _named(source: str) -> Architecture | None:
    return next((one for one in ARCHITECTURES if one.name == source), None)


def _identity(weights: Path) -> str:
    def digest() -> bytes:
        with weights.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16].encode()

    try:
        return cached(weights, "identity.txt", digest).read_text()
    except OSError as error:
        raise InputError(f"Cannot read {weights}: {error.strerror}.") from error


def weights_file(source: str, download: bool) -> Path:
    named = _named(source)
    if not named:
        return Path(model_source(source)) / WEIGHTS_FILE
    try:
        import huggingface_hub.constants
    except ImportError:
        raise InputError(NO_EXTRA) from None
    # Else each request describes this machine's software, and the tool that started this program.
    huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY = True
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    # A wait of weeks, which some set to mean "for ever", overflows the client's poll.
    constants = huggingface_hub.constants
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, LONGEST_WAIT)
    names, revision = (*named.other_files, WEIGHTS_FILE), named.revision
    found = [
        huggingface_hub.try_to_load_from_cache(named.repository, name, revision=revision)
        for name in names
    ]
    if all(isinstance(path, str) for path in found):
        return Path(str(found[-1]))
    if not download:
        raise InputError(
            f"The weights of {source} are not on this machine: run `contourdb index` to fetch them."
        )
    log.warning("Downloading %s from Hugging Face: %d MB.", named.repository, named.megabytes)
    try:
        fetch = partial(huggingface_hub.hf_hub_download, revision=revision, token=False)
        return Path([fetch(named.repository, name) for name in names][-1])
    except Exception as error:  # the hub client raises its transport's errors as well as its own
        raise InputError(
            f"Could not download {named.repository} from Hugging Face ({type(error).__name__}). "
            "Nothing was changed. "
            f"Try again, or give --model a folder that holds its {' and '.join(names)}."
        ) from error
