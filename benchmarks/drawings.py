"""Accuracy of search by drawing: manifests, the paper's Table 1, and forms."""

import io
from collections.abc import Callable
from itertools import starmap
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

from benchmarks.common import DRAWING_MANIFESTS, Bench, run_parts, searched, table
from graphs.arrays import Bytes, Floats
from graphs.geometry import box_areas, intersection
from graphs.sketch.strokes import find_strokes
from index.decoding.reading import read_picture
from retrieval import Hit, Strokes, evaluate
from retrieval.evaluation import TOP, found_rate, measure
from retrieval.manifests import Answers
from retrieval.search.context import DEFAULTS, Settings

PAPER_CLASSES = ("applelogo", "bottle", "swan", "giraffe", "mug")


def manifests(bench: Bench) -> None:
    def row(name: str, mirror: bool) -> list[object]:
        figures = evaluate(bench.data / f"{name}.json", bench.work / "plain", mirror=mirror)
        return [name if mirror else f"{name} --no-mirror", figures["mAP"], figures["found"]]

    table(
        ["Manifest", "mAP", "Found"],
        [*(row(name, True) for name in DRAWING_MANIFESTS), row("ethz", False)],
    )


def _by_the_paper(hits: list[Hit], answers: Answers, lenient: bool) -> float:
    """The share of a class's own pictures whose one box passes the paper's rule.

    That box is at most 20% larger than the true one. Strictly, it covers half of the true one.
    Leniently, half of it lies in the true one.
    """

    def passes(box: Floats, true: Floats) -> bool:
        shared = box_areas(intersection(box, true)) / box_areas(box if lenient else true)
        return bool(((shared >= 0.5) & (box_areas(box) <= 1.2 * box_areas(true))).any())

    own = (hit for hit in hits if hit.path in answers and hit.matches)
    boxes = ((np.array(hit.matches[0].box, np.float32), answers[hit.path]) for hit in own)
    return sum(starmap(passes, boxes)) / len(answers)


def paper_table(bench: Bench) -> None:
    """Percent found: by our protocol, then by the paper's, read strictly and leniently."""
    manifest = bench.manifest("ethz")
    queries = [
        next(query for query in manifest.queries if name in Path(query[0]).stem.lower())
        for name in PAPER_CLASSES
    ]
    runs: dict[str, tuple[Settings, dict[str, Any]]] = {
        "As published": (Settings(without={"pose"}), {"method": "contours"}),
        **{f"k = {k}": (DEFAULTS, {"method": "contours", "levels": [k]}) for k in (2, 3, 4)},
        "All": (DEFAULTS, {"method": "contours"}),
        "The default": (DEFAULTS, {}),
    }

    def row(label: str) -> list[str]:
        settings, options = runs[label]
        found = searched(collection, queries, manifest.folders, settings, **options)
        rates = [
            [
                found_rate(hits, answers, count),
                *(_by_the_paper(hits, answers, way) for way in (False, True)),
            ]
            for hits, (_, answers) in zip(found, queries, strict=True)
        ]
        cells = (*rates, np.mean(rates, axis=0))
        return [label, *(" / ".join(f"{100 * rate:.0f}" for rate in cell) for cell in cells)]

    with bench.collection("ethz") as collection:
        count = len(collection.list(under=manifest.folders))
        table(["", *PAPER_CLASSES, "Mean"], map(row, runs))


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
    run_parts(__doc__, manifests, paper_table, forms)
