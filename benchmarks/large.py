"""Large collections, made by cropping, warping and combining distractors.

Name them as parts, smaller ones first. Each size holds the next smaller one, and from 10,000 up
the real ukbench and ethz pictures. `mosaics` has those beside 1,000 files of 12 megapixels. It
prints the indexing rate and memory of each step.
"""

import io
import os
import random
import shutil
from collections.abc import Callable
from contextlib import closing
from functools import lru_cache, partial
from itertools import cycle
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from benchmarks import made
from benchmarks.common import WORDS_MODEL, Bench, arguments, pictures_in, table
from benchmarks.timing import Run, contourdb
from graphs.arrays import Bytes, unit_rows
from index.parallel import in_order, threads
from index.store.embeddings import Embedding
from index.store.store import Store

SIZES = (1000, 10_000, 100_000)
MOSAICS = 1000
NOISE = 0.5  # of a stand-in embedding's length
WIDTH, HEIGHT = 640, 480
LEFT_OUT = Path(__file__).with_name("left_out.txt")


@lru_cache(2000)
def _pixels(path: Path) -> Bytes:
    return np.asarray(Image.open(path).convert("RGB"))


def _view(dice: np.random.Generator, rgb: Bytes) -> Bytes:
    """A part of a picture, stretched, tilted, perhaps mirrored, and relit, filling the frame."""
    zoom = dice.uniform(0.55, 1) * min(rgb.shape[1] / WIDTH, rgb.shape[0] / HEIGHT)
    linear = zoom * (np.diag([dice.choice([-1, 1]), 1]) + dice.normal(0, 0.1, (2, 2)))
    middle = np.array(rgb.shape[1::-1]) * dice.uniform(0.38, 0.62, 2)
    matrix = np.column_stack([linear, middle - linear @ (WIDTH / 2, HEIGHT / 2)])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    warped = cv2.warpAffine(
        rgb, matrix, (WIDTH, HEIGHT), flags=flags, borderMode=cv2.BORDER_REFLECT
    )
    return np.asarray(
        cv2.transform(warped, np.eye(3) * dice.uniform(0.8, 1.2) + dice.normal(0, 0.04, (3, 3)))
    )


def make_picture(sources: list[Path], folder: Path, number: int) -> None:
    """Two views of different distractors, blended along a random smooth border."""
    path = folder / f"{number // 1000:03}" / f"{number:06}.jpg"
    if not path.exists():
        dice = np.random.default_rng(number)
        one, other = (_view(dice, _pixels(sources[i])) for i in dice.integers(len(sources), size=2))
        field = cv2.resize(
            dice.normal(0.4, 1, (3, 4)).astype(np.float32),
            (WIDTH, HEIGHT),
            interpolation=cv2.INTER_CUBIC,
        )
        share = (4 * field + 0.5).clip(0, 1)
        Image.fromarray(cv2.blendLinear(one, other, share, 1 - share)).save(
            content := io.BytesIO(), "JPEG", quality=80
        )
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.getvalue())


def make_mosaic(sources: list[Path], folder: Path, number: int) -> None:
    if not (path := folder / f"{number:04}.jpg").exists():
        pieces = random.Random(number).sample(sources, len(sources))
        made.mosaic(iter(pieces)).save(content := io.BytesIO(), "JPEG", quality=88)
        folder.mkdir(exist_ok=True)
        path.write_bytes(content.getvalue())


def real_folders(bench: Bench) -> list[Path]:
    return [bench.data / "ukbench", bench.data / "ethz/photos"]


def large_collection(bench: Bench, name: int | str) -> Path:
    return bench.work / f"large-{name}"


def chosen_collections(bench: Bench) -> list[str]:
    """Those that have been made, or that the variable COLLECTIONS names."""
    named = os.environ.get("COLLECTIONS", "").split()
    return named or [name for name in MAKERS if large_collection(bench, name).exists()]


def made_folder(bench: Bench, name: str) -> Path:
    return bench.work / ("mosaics" if name.startswith("mosaics") else "made")


def _made(bench: Bench, name: str, make: Callable[..., None], count: int) -> Path:
    left_out = {line.partition("#")[0].strip() for line in LEFT_OUT.read_text().splitlines()}
    sources = [
        path for path in pictures_in(bench.data / "distractors") if path.name not in left_out
    ]
    with threads() as pool:
        list(in_order(pool, partial(make, sources, made_folder(bench, name)), range(count)))
    return made_folder(bench, name)


def _copy(bench: Bench, source: int | str, name: int | str) -> Path:
    if not (db := large_collection(bench, name)).exists():
        shutil.copytree(large_collection(bench, source), db)
    return db


def _grow(size: int, bench: Bench) -> Run:
    smaller = [other for other in SIZES if other < size]
    real = real_folders(bench) if smaller else []
    count = size - sum(len(pictures_in(folder)) for folder in real)
    if len(pictures_in(folder := _made(bench, str(size), make_picture, count))) > count:
        raise SystemExit(f"{folder} has the pictures of a larger collection.")
    db = _copy(bench, smaller[-1], size) if smaller else large_collection(bench, size)
    return contourdb("index", folder, *real, "--db", db, "--json")


def _with_model(bench: Bench) -> Run:
    db = _copy(bench, SIZES[1], f"{SIZES[1]}-{WORDS_MODEL}")
    # Naming one folder keeps out the pictures that were made for a larger collection.
    return contourdb("index", real_folders(bench)[0], "--model", WORDS_MODEL, "--db", db, "--json")


def _with_stand_ins(bench: Bench) -> Run:
    """For timing alone: each picture past the first 10,000 gets another's embedding, disturbed."""
    db, noise = _copy(bench, SIZES[2], f"{SIZES[2]}-{WORDS_MODEL}"), np.random.default_rng(0)
    source = Store(large_collection(bench, f"{SIZES[1]}-{WORDS_MODEL}"), create=False)
    with (
        closing(source),
        closing(store := Store(db, create=False)),
        store.writing(),
        store.transaction(),
    ):
        model = source.embeddings.model()
        assert model
        store.embeddings.set_model(model, keep=False)
        known = source.embeddings.of(source.pictures.held())
        tokens = source.embeddings.tokens(list(known))
        for picture, other in zip(store.pictures.held(), cycle(known)):
            step = NOISE * unit_rows(noise.standard_normal(len(known[other]), np.float32))
            vector = known.get(picture, unit_rows(known[other] + step))
            store.embeddings.put(picture, Embedding(vector, tokens.get(picture, tokens[other])))
    return contourdb("index", "--db", db, "--json")


def _mosaics(bench: Bench) -> Run:
    db, folder = large_collection(bench, "mosaics"), _made(bench, "mosaics", make_mosaic, MOSAICS)
    contourdb("index", *real_folders(bench), "--db", db)
    return contourdb("index", folder, "--db", db, "--json")


def _with_detail(bench: Bench) -> Run:
    db = _copy(bench, "mosaics", "mosaics-detail")
    return contourdb("index", bench.work / "mosaics", "--detail", "--db", db, "--json")


MAKERS: dict[str, Callable[[Bench], Run]] = {
    **{str(size): partial(_grow, size) for size in SIZES},
    f"{SIZES[1]}-{WORDS_MODEL}": _with_model,
    f"{SIZES[2]}-{WORDS_MODEL}": _with_stand_ins,
    "mosaics": _mosaics,
    "mosaics-detail": _with_detail,
}


def _row(bench: Bench, name: str) -> list[object]:
    run = MAKERS[name](bench)
    done = max(run.json[work] for work in ("added", "embedded", "detailed"))
    return [name, done, round(done / run.seconds, 1), round(run.memory_mb)]


if __name__ == "__main__":
    chosen = arguments(__doc__, MAKERS)
    table(
        ["Collection", "Pictures", "A second", "Peak MB"],
        (_row(chosen, name) for name in chosen.parts),
    )
