"""SigLIP 2: pictures and words in one space."""

import threading
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from graphs.arrays import Bytes, Floats, unit_rows
from index.errors import InputError
from index.learned.encoder import Architecture, patches_of
from index.learned.runtime import open_session, runtime
from index.machine import cores

TOKENIZER_FILE = "tokenizer.model"
MOST_THREADS = 4  # for one text

_PROJECTION = "vision_model.embeddings.patch_embedding.weight"
_PLACES = "{}_model.embeddings.position_embedding.weight".format
_VOCABULARY = "text_model.embeddings.token_embedding.weight"


class Siglip:
    """Each tower is loaded when it is first used, since most processes use only one."""

    name = "siglip2"

    def __init__(self, weights: Path) -> None:
        import sentencepiece
        from safetensors import safe_open

        runtime()  # so that it is missed now, if at all
        self._weights, self._tensors = weights, safe_open(weights, "numpy")  # mapped, not read
        self._patch = self._shape(_PROJECTION)[-1]
        self._side = self._patch * round(self._shape(_PLACES("vision"))[0] ** 0.5)
        self._tokenizer = sentencepiece.SentencePieceProcessor()
        self._sessions: dict[str, Any] = {}
        self._loading = threading.Lock()

    def embed(self, rgb: Bytes) -> Floats:
        """The picture is squashed to a square, as in training."""
        square = cv2.resize(rgb, (self._side, self._side), interpolation=cv2.INTER_AREA)
        feed = {"patches": patches_of(square / np.float32(127.5) - 1, self._patch)}
        return unit_rows(self._session("siglip_pictures", 1).run(None, feed)[0].ravel())

    def embed_words(self, words: str) -> Floats:
        """In lower case, ended and padded, as in training. What does not fit is left out."""
        session = self._session("siglip_words", min(cores(), MOST_THREADS))
        length, tokenizer = self._shape(_PLACES("text"))[0], self._tokenizer
        tokens = [*tokenizer.encode(words.lower())[: length - 1], tokenizer.eos_id()]
        tokens += [tokenizer.pad_id()] * (length - len(tokens))
        table = self._tensors.get_slice(_VOCABULARY)
        rows = {token: table[token : token + 1] for token in set(tokens)}
        feed = {"tokens": np.concatenate([rows[token] for token in tokens], dtype=np.float32)[None]}
        return unit_rows(session.run(None, feed)[0].ravel())

    def _shape(self, name: str) -> list[int]:
        return self._tensors.get_slice(name).get_shape()

    def _session(self, tower: str, threads: int) -> Any:
        with self._loading:
            if tower not in self._sessions:
                if tower == "siglip_words":
                    self._load_tokenizer(self._weights.with_name(TOKENIZER_FILE))
                self._sessions[tower] = open_session(self._weights, tower, threads)
            return self._sessions[tower]

    def _load_tokenizer(self, path: Path) -> None:
        try:
            self._tokenizer.LoadFromSerializedProto(path.read_bytes())
        except (OSError, RuntimeError) as error:
            raise InputError(f"{path} is missing or damaged, and the model needs it.") from error


ARCHITECTURE = Architecture(
    Siglip.name,
    "google/siglip2-base-patch16-224",
    "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    "612923381c76ec5a",
    lambda shapes: len(shapes.get(_PROJECTION, ())) == 4 and _VOCABULARY in shapes,
    Siglip,
    megabytes=1505,
    other_files=(TOKENIZER_FILE,),
)
