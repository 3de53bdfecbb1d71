"""SigLIP 2: pictures and words in one space."""

import json
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from graphs.arrays import Bytes, Floats
from index.errors import InputError
from index.learned.encoder import HEAD_WIDTH, Architecture, patches_of
from index.learned.runtime import GRAPH_VERSION, Tower, cached

TOKENIZER_FILE = "tokenizer.model"
# None is a word of any benchmark. Raise `GRAPH_VERSION` with a change: their means are cached.
THINGS = (
    "basket candle crown hammer lantern tractor shark sword ladder drum tree hat rabbit "
    "lighthouse pineapple window woman ring lamp boot coin tower lizard lemon"
)
SCENES = (
    "landscape street office wedding winter fog interior desert market festival forest dawn "
    "countryside downtown bedroom coast storm meadow evening classroom valley crowd park holiday"
)
WIDEST = 1024  # of a token. The published sizes past it, so400m and giant, have wider heads

_PROJECTION = "vision_model.embeddings.patch_embedding.weight"
_PLACES = "{}_model.embeddings.position_embedding.weight".format
_VOCABULARY = "text_model.embeddings.token_embedding.weight"


class Siglip:
    name = "siglip2"

    def __init__(self, weights: Path) -> None:
        import sentencepiece  # noqa: F401 (so that a missing package is reported now)
        from safetensors import safe_open

        self._pictures, self._words = (
            Tower(weights, f"siglip_{one}") for one in ("pictures", "words")
        )
        self._weights, self._tensors = weights, safe_open(weights, "numpy")  # mapped, not read
        _check_heads(weights, vision=self._shape(_PROJECTION)[0], text=self._shape(_VOCABULARY)[1])
        self._patch = self._shape(_PROJECTION)[-1]
        self._side = self._patch * round(self._shape(_PLACES("vision"))[0] ** 0.5)
        self._tokenizer = cache(partial(_read_tokenizer, weights.with_name(TOKENIZER_FILE)))

    def embed(self, rgb: Bytes, alone: bool = False) -> Floats:
        return self.embed_patches(rgb, alone)[0]

    def embed_patches(self, rgb: Bytes, alone: bool = False) -> Floats:
        """The picture is squashed to a square, as in training."""
        square = cv2.resize(rgb, (self._side, self._side), interpolation=cv2.INTER_AREA)
        feed = {"patches": patches_of(square / np.float32(127.5) - 1, self._patch)}
        return self._pictures(feed, alone)

    def embed_words(self, words: str) -> Floats:
        """A text's unit embedding. What does not fit is left out.

        As in training, the text is put in lower case, given an end token and padded.
        """
        length, tokenizer = self._shape(_PLACES("text"))[0], self._tokenizer()
        tokens = [*tokenizer.encode(words.lower())[: length - 1], tokenizer.eos_id()]
        tokens += [tokenizer.pad_id()] * (length - len(tokens))
        table = self._tensors.get_slice(_VOCABULARY)
        rows = {token: table[token : token + 1] for token in set(tokens)}
        feed = {"tokens": np.concatenate([rows[token] for token in tokens], dtype=np.float32)[None]}
        return self._words(feed, alone=True)[0]

    def common(self) -> Floats:
        def means() -> bytes:
            rows = [list(map(self.embed_words, names.split())) for names in (THINGS, SCENES)]
            return bytes(np.mean(rows, axis=1, dtype=np.float32))

        path = cached(self._weights, f"common-{GRAPH_VERSION}.float32", means)
        return np.fromfile(path, np.float32).reshape(2, -1)

    def _shape(self, name: str) -> list[int]:
        return self._tensors.get_slice(name).get_shape()


def _check_heads(weights: Path, **widths: int) -> None:
    """Refuse a model whose attention heads are not HEAD_WIDTH wide.

    Weights do not say how many heads there are, and a wrong number gives wrong results.
    """
    config: dict[str, Any] = {}
    with suppress(OSError, ValueError):
        config = json.loads(weights.with_name("config.json").read_bytes())
    for tower, width in widths.items():
        heads = config.get(f"{tower}_config", {}).get("num_attention_heads", width // HEAD_WIDTH)
        if heads * HEAD_WIDTH != width or width > WIDEST:
            raise InputError(
                f"{weights} holds a SigLIP of a size that contourdb cannot run, such as so400m: "
                f"its attention heads must be {HEAD_WIDTH} wide. Use siglip2, the base size."
            )


def _read_tokenizer(path: Path) -> Any:
    import sentencepiece

    try:
        (tokenizer := sentencepiece.SentencePieceProcessor()).LoadFromSerializedProto(
            path.read_bytes()
        )
    except (OSError, RuntimeError) as error:
        raise InputError(f"{path} is missing or damaged, and the model needs it.") from error
    return tokenizer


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
