"""Small things in large pictures, with and without `index --detail`.

A page is made text at 200 dpi. A mark is one of the logos, a little turned, as large as a square of
5% of the page's height, and pasted on the text or printed over it. A 12-megapixel photo is a mosaic
of 48 smaller ones, and a crop of it has 15% of each side.
"""

import random
import tempfile
import time
from collections.abc import Callable
from itertools import chain
from pathlib import Path

import numpy as np
from PIL import Image, ImageChops

from benchmarks import made
from benchmarks.common import Bench, pictures_in, run_parts, table
from graphs.geometry import box_overlap
from retrieval import Collection

PAGE, MARK_SHARE, OTHER_PAGES = (1700, 2200), 0.05, 60
CROP_SHARE, PHOTOS = 0.15, 40

Case = tuple[Image.Image, set[str], list[int]]  # a query, the files that show it, and its box there


def _pages(bench: Bench, folder: Path) -> list[Case]:
    dice, cases = random.Random(0), []
    marks = [Image.open(path).convert("RGB") for path, _ in bench.manifest("logos").queries[::3]]
    for number in range(2 * len(marks) + OTHER_PAGES):
        page = made.text_page(dice, columns=1 + number % 2).convert("RGB").resize(PAGE)
        path = folder / f"{number}.jpg"
        if number < 2 * len(marks):
            mark = marks[number // 2]
            small = made.scaled(mark, MARK_SHARE * PAGE[1] / (mark.width * mark.height) ** 0.5)
            small = small.rotate(
                dice.uniform(-8, 8), Image.Resampling.BICUBIC, True, fillcolor="white"
            )
            x, y = (dice.randrange(room) for room in np.subtract(PAGE, small.size))
            box = [x, y, x + small.width, y + small.height]
            page.paste(ImageChops.multiply(page.crop(box), small) if number % 2 else small, (x, y))
            cases.append((mark, {str(path)}, box))
        page.save(path, quality=85)
    return cases


def _photos(bench: Bench, folder: Path) -> list[Case]:
    dice, cases = random.Random(0), []
    pieces = [
        path for name in ("holidays", "distractors") for path in pictures_in(bench.data / name)
    ]
    dice.shuffle(pieces)
    spare = pictures_in(bench.data / "ukbench")
    supply = chain(reversed(pieces), iter(lambda: dice.choice(spare), None))
    for number in range(PHOTOS):
        photo = made.mosaic(supply)
        photo.save(path := folder / f"{number}.jpg", quality=88)
        wide, high = (round(CROP_SHARE * side) for side in photo.size)
        x, y = dice.randrange(photo.width - wide), dice.randrange(photo.height - high)
        cases.append((photo.crop(box := [x, y, x + wide, y + high]), {str(path)}, box))
    return cases


def _measure(bench: Bench, make: Callable[[Bench, Path], list[Case]]) -> None:
    (folder := bench.work / make.__name__.strip("_")).mkdir(exist_ok=True)
    cases = make(bench, folder)
    with tempfile.TemporaryDirectory() as db, Collection(db) as collection:

        def row(detail: bool) -> list[object]:
            start = time.perf_counter()
            collection.index(folder, detail=detail)
            cost = 1000 * (time.perf_counter() - start), collection.info()["stored_bytes"] / 1000
            start, outcomes = time.perf_counter(), []
            for query, paths, box in cases:
                hits = [hit for hit in collection.search(query, 3) if hit.path in paths]
                boxes = np.array([one.box for hit in hits for one in hit.matches]).reshape(-1, 4)
                boxed = box_overlap(boxes, np.array(box)).max(initial=0) >= 0.5
                outcomes.append([boxed, boxed and hits[0].confident])
            query_ms = round(1000 * (time.perf_counter() - start) / len(cases))
            each = (round(total / len(collection)) for total in cost)
            return [detail, *np.mean(outcomes, axis=0), *each, query_ms]

        header = [
            "Detail",
            "Top three and boxed",
            "... and verified",
            "Index, ms",
            "KB",
            "Query, ms",
        ]
        table(header, map(row, (False, True)))


def pages(bench: Bench) -> None:
    _measure(bench, _pages)


def photos(bench: Bench) -> None:
    _measure(bench, _photos)


if __name__ == "__main__":
    run_parts(__doc__, pages, photos)
