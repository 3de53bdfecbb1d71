"""The motifs of old books and of photos of logos, with no queries, and the time that they take."""

import os
import random
import tempfile
import time
from collections import Counter
from itertools import combinations
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks import made
from benchmarks.common import Bench, pictures_in, run_parts, table
from graphs.geometry import box_overlap
from retrieval import Collection, Motif
from retrieval.parts import part_of

FEWEST_PICTURES, PURE = 5, 0.9  # of a motif that counts as a brand's
SIZES = (400, 1600)  # pages: from about 200, each is first compared with only a pool of the rest

Labelled = tuple[str, tuple[float, ...]]  # a path and a box


def _timed(folders: list[str], detail: bool) -> tuple[list[Motif], float]:
    """The motifs, and their time, with that of the links, over that of indexing."""
    with tempfile.TemporaryDirectory() as db, Collection(db) as collection:
        start = time.perf_counter()
        collection.index(*folders, detail=detail)
        indexed = time.perf_counter()
        return collection.motifs(), (time.perf_counter() - indexed) / (indexed - start)


def books(bench: Bench) -> None:
    manifest, designs = bench.manifest("books"), dict[Labelled, Labelled]()
    for query, answers in manifest.queries:
        part = part_of(query)
        boxes = [(path, tuple(box)) for path, some in answers.items() for box in some.tolist()]
        boxes.append((str(part.whole), tuple(part.box or ())))
        designs |= dict.fromkeys(boxes, min(boxes))
    motifs, ratio = _timed(manifest.folders, True)
    found = {
        (path, box): {
            motif.number
            for motif in motifs
            for find in motif.finds
            if find["path"] == path and box_overlap(np.array(find["box"]), np.array(box)) >= 0.5
        }
        for path, box in designs
    }
    pairs = [
        (designs[a] == designs[b], bool(found[a] & found[b])) for a, b in combinations(found, 2)
    ]
    alike, joined = np.array(pairs).T
    table(
        ["Motifs", "Pairs of one design that share one", "... and the reverse", "Times indexing"],
        [[len(motifs), joined[alike].mean(), alike[joined].mean(), ratio]],
    )


def logos(bench: Bench) -> None:
    manifest = bench.manifest("logos")
    brands = {
        path: os.path.basename(query).rpartition("-")[0]
        for query, answers in manifest.queries
        for path in answers
    }
    motifs, ratio = _timed(manifest.folders, False)
    found = set()
    for motif in motifs:
        paths = {find["path"] for find in motif.finds}
        ((brand, count),) = Counter(map(brands.get, paths)).most_common(1)
        if brand and len(paths) >= FEWEST_PICTURES and count >= PURE * len(paths):
            found.add(brand)
    table(["Motifs", "Brands that have one", "Times indexing"], [[len(motifs), len(found), ratio]])


def scale(bench: Bench) -> None:
    """Made pages of text, of which one in five has a logo."""
    dice, marks, rows = random.Random(0), pictures_in(bench.data / "logos" / "marks"), []
    with tempfile.TemporaryDirectory() as folder:
        for size in SIZES:
            for number in range(len(os.listdir(folder)), size):
                mark = Image.open(dice.choice(marks)).convert("RGB")
                page = made.text_page(dice) if number % 5 else made.marked_page(mark, dice)
                page.save(Path(folder, f"{number}.jpg"))
            motifs, ratio = _timed([folder], True)
            rows.append([size, len(motifs), ratio])
    table(["Pages", "Motifs", "Times indexing"], rows)


if __name__ == "__main__":
    run_parts(__doc__, books, logos, scale)
