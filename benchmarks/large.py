"""Large collections, made by cropping, warping and combining distractors.

    python -m benchmarks.large DATA WORK [1000|10000|100000]...

Each size holds the next smaller one. Real pictures are among them: the ukbench and ethz ones, from
10,000 up. It prints the indexing rate and memory of each step.
"""

import io
import shutil
from functools import lru_cache, partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from benchmarks.common import Bench, arguments, pictures_in, table
from benchmarks.timing import contourdb
from graphs.arrays import Bytes
from index.parallel import in_order, threads

SIZES = (1000, 10_000, 100_000)
WIDTH, HEIGHT = 640, 480
LEFT_OUT = Path(__file__).with_name("left_out.txt")


@lru_cache(2000)
def _pixels(path: Path) -> Bytes:
    return np.asarray(Image.open(path).convert("RGB"))


def _view(random: np.random.Generator, rgb: Bytes) -> Bytes:
    """A part of a picture, stretched, tilted, perhaps mirrored, and relit, filling the frame."""
    zoom = random.uniform(0.55, 1) * min(rgb.shape[1] / WIDTH, rgb.shape[0] / HEIGHT)
    linear = zoom * (np.diag([random.choice([-1, 1]), 1]) + random.normal(0, 0.1, (2, 2)))
    middle = np.array(rgb.shape[1::-1]) * random.uniform(0.38, 0.62, 2)
    matrix = np.column_stack([linear, middle - linear @ (WIDTH / 2, HEIGHT / 2)])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    warped = cv2.warpAffine(
        rgb, matrix, (WIDTH, HEIGHT), flags=flags, borderMode=cv2.BORDER_REFLECT
    )
    return np.asarray(
        cv2.transform(warped, np.eye(3) * random.uniform(0.8, 1.2) + random.normal(0, 0.04, (3, 3)))
    )


def make_picture(sources: list[Path], folder: Path, number: int) -> None:
    """Two views of different distractors, blended along a random smooth border."""
    path = folder / f"{number // 1000:03}" / f"{number:06}.jpg"
    if not path.exists():
        random = np.random.default_rng(number)
        one, other = (
            _view(random, _pixels(sources[i])) for i in random.integers(len(sources), size=2)
        )
        field = cv2.resize(
            random.normal(0.4, 1, (3, 4)).astype(np.float32),
            (WIDTH, HEIGHT),
            interpolation=cv2.INTER_CUBIC,
        )
        share = (4 * field + 0.5).clip(0, 1)
        Image.fromarray(cv2.blendLinear(one, other, share, 1 - share)).save(
            content := io.BytesIO(), "JPEG", quality=80
        )
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.getvalue())


def real_folders(bench: Bench, size: int) -> list[Path]:
    return [bench.data / "ukbench", bench.data / "ethz/photos"] if size > SIZES[0] else []


def large_collection(bench: Bench, size: int) -> Path:
    return bench.work / f"large-{size}"


def grow(bench: Bench, size: int) -> list[object]:
    left_out = {line.partition("#")[0].strip() for line in LEFT_OUT.read_text().splitlines()}
    sources = [
        path for path in pictures_in(bench.data / "distractors") if path.name not in left_out
    ]
    made, real = bench.work / "made", real_folders(bench, size)
    count = size - sum(len(pictures_in(folder)) for folder in real)
    with threads() as pool:
        list(in_order(pool, partial(make_picture, sources, made), range(count)))
    smaller, db = (
        max((other for other in SIZES if other < size), default=0),
        large_collection(bench, size),
    )
    if smaller and not db.exists():
        shutil.copytree(large_collection(bench, smaller), db)
    run = contourdb("index", made, *real, "--db", db, "--json")
    return [
        f"{smaller:,} to {size:,}",
        round(run.json["added"] / run.seconds, 1),
        round(run.memory_mb),
    ]


if __name__ == "__main__":
    chosen = arguments(__doc__, map(str, SIZES))
    table(
        ["Growing", "Pictures a second", "Peak MB"],
        (grow(chosen, int(size)) for size in chosen.parts),
    )
