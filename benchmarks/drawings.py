"""Accuracy of search by drawing: manifests, the paper's Table 1, the shortlist and forms."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

from benchmarks.common import DRAWING_MANIFESTS, Bench, run_parts, table
from graphs.arrays import Bytes, Floats
from graphs.geometry import box_areas, box_overlap, intersection
from graphs.sketch.strokes import find_strokes
from index.decoding.reading import read_picture
from index.parallel import Inline
from retrieval import Strokes, evaluate
from retrieval.collection import searcher_of
from retrieval.evaluation import TOP, found_rate, measure
from retrieval.options import Options
from retrieval.query import prepare
from retrieval.scope import Scope
from retrieval.search.shape import ShapeSearch
from retrieval.search.shape_run import vote

PAPER_TABLE = {  # the paper's detection rates in percent; it leaves out mugs
    "k = 2": (68.9, 59.6, 83.3, 75.8),
    "k = 3": (84.4, 53.2, 88.9, 80.4),
    "k = 4": (88.9, 85.1, 86.1, 68.9),
    "k = 2, 3, 4": (93.3, 91.5, 94.0, 89.6),
}
PAPER_CLASSES = ("applelogo", "bottle", "swan", "giraffe", "mug")


def manifests(bench: Bench) -> None:
    def row(name: str, mirror: bool) -> list[object]:
        figures = evaluate(bench.data / f"{name}.json", bench.work / "plain", mirror=mirror)
        return [name + " --no-mirror" * (not mirror), figures["mAP"], figures["found"]]

    table(
        ["Manifest", "mAP", "Found"],
        [*(row(name, True) for name in DRAWING_MANIFESTS), row("ethz", False)],
    )


def _paper_overlap(box: Floats, true: Floats) -> Floats:
    """The paper's rule: over half of the true box is covered, by a box at most 20% larger."""
    covered = box_areas(intersection(box, true)) / box_areas(true)
    return covered * (box_areas(box) <= 1.2 * box_areas(true))


def paper_table(bench: Bench) -> None:
    """Percent found at 0.3 false boxes a picture: by the paper's rule, then at IoU 0.5."""
    manifest = bench.manifest("ethz")
    queries = [
        next(query for query in manifest.queries if name in Path(query[0]).stem.lower())
        for name in PAPER_CLASSES
    ]
    runs: dict[str, dict[str, Any]] = {
        label: {"method": "contours", "levels": [int(k) for k in label[4:].split(",")]}
        for label in PAPER_TABLE
    }
    rows: list[list[Any]] = []
    with bench.collection("ethz") as collection:
        count = len(collection.list(under=manifest.folders[0]))
        for label, options in (runs | {"default": {}}).items():
            rows += (
                [[f"Published, {label}", *(f"{rate:.0f}" for rate in PAPER_TABLE[label]), ""]]
                if options
                else []
            )
            found = collection.search_many(
                [path for path, _ in queries], TOP, under=manifest.folders, **options
            )
            rates = [
                [
                    100 * found_rate(hits, answers, count, rule)
                    for rule in (_paper_overlap, box_overlap)
                ]
                for hits, (_, answers) in zip(found, queries, strict=True)
            ]
            rows.append([f"Ours, {label}", *("{:.0f} / {:.0f}".format(*pair) for pair in rates)])
    table(["", *PAPER_CLASSES], rows)


def shortlist(bench: Bench) -> None:
    """True pictures of ethz-crowded among the 300 with most votes, and the 300 verified."""
    manifest, rows = bench.manifest("ethz-crowded"), []
    with bench.collection("ethz-crowded") as collection:
        searcher, paths = (
            searcher_of([collection], Scope(under=manifest.folders)),
            {row["id"]: row["path"] for row in collection.list()},
        )
        for path, answers in manifest.queries:
            query = prepare(path, Options()).shape()
            verified = ShapeSearch(query, Options(TOP)).run(searcher, Inline(), None)
            lists = vote(query, searcher, Inline()).best(TOP), [entry.picture for entry in verified]
            rows.append(
                [
                    Path(path).stem,
                    *(
                        sum(paths[picture] in answers for picture in found) / len(answers)
                        for found in lists
                    ),
                ]
            )
    table(
        ["Drawing", "Votes alone", "With look-alikes"],
        [*rows, ["Mean", *np.mean([row[1:] for row in rows], axis=0)]],
    )


def _inked(
    strokes: list[Floats], ink: tuple[int, ...], ground: tuple[int, ...], width: int
) -> Bytes:
    sheet = np.full((900, 1000, len(ground)), ground, np.uint8)
    cv2.polylines(
        sheet,
        [np.rint(1.4 * stroke + 90).astype(np.int32) for stroke in strokes],
        False,
        ink,
        width,
        cv2.LINE_AA,
    )
    return sheet


def _pencil_photo(strokes: list[Floats]) -> bytes:
    random, sheet = np.random.default_rng(0), _inked(strokes, (120,) * 3, (250, 243, 228), 3)
    shade = (
        np.linspace(0.55, 0.95, sheet.shape[1])[:, None]
        * np.linspace(1, 0.85, len(sheet))[:, None, None]
    )
    seen = cv2.GaussianBlur(sheet * shade, (0, 0), 1.2) + random.normal(0, 4, sheet.shape)
    Image.fromarray(seen.clip(0, 255).astype(np.uint8)).rotate(3).crop((30, 30, 970, 870)).save(
        content := io.BytesIO(), "JPEG"
    )
    return content.getvalue()


def _silhouette(strokes: list[Floats]) -> Bytes:
    lines = _inked(strokes, (255,), (0,), 7)
    borders, _ = cv2.findContours(lines, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    return np.asarray(255 - cv2.drawContours(lines, borders, -1, (255,), cv2.FILLED))


def _svg(strokes: list[Floats]) -> bytes:
    path = "".join("M" + " ".join(map(str, stroke.ravel().tolist())) for stroke in strokes)
    drawn = f'<path d="{path}" fill="none" stroke="navy"/>'
    return f'<svg viewBox="-20 -20 560 560">{drawn}</svg>'.encode()


FORMS: dict[str, Callable[[list[Floats]], Any]] = {
    "Strokes": lambda strokes: Strokes([stroke.tolist() for stroke in strokes]),
    "Thin pen": lambda strokes: _inked(strokes, (0, 0, 0), (255, 255, 255), 1),
    "Thick red marker": lambda strokes: _inked(strokes, (220, 30, 30), (255, 255, 255), 22),
    "Chalk on a board": lambda strokes: _inked(strokes, (240, 240, 230), (30, 60, 40), 6),
    "Transparent": lambda strokes: _inked(strokes, (0, 0, 0, 255), (0, 0, 0, 0), 5),
    "Photo of pencil": _pencil_photo,
    "Silhouette": _silhouette,
    "SVG": _svg,
}


def forms(bench: Bench) -> None:
    """The five ethz drawings, redrawn in each form and searched with `--mode auto`."""
    manifest = bench.manifest("ethz")
    drawings = [find_strokes(read_picture(path).rgb) for path, _ in manifest.queries]
    with bench.collection("ethz") as collection:

        def row(label: str) -> list[object]:
            found = list(
                collection.search_many(map(FORMS[label], drawings), TOP, under=manifest.folders)
            )
            figures = [
                measure(hits, answers, len(hits))
                for hits, (_, answers) in zip(found, manifest.queries, strict=True)
            ]
            return [
                label,
                sum(hits.mode == "shape" for hits in found),
                *(float(np.mean([one[name] for one in figures])) for name in ("mAP", "found")),
            ]

        table(["Form", "Recognised, of 5", "mAP", "Found"], map(row, FORMS))


if __name__ == "__main__":
    run_parts(__doc__, manifests, paper_table, shortlist, forms)
