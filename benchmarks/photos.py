"""Accuracy of photo search: the manifests, what each stage adds, parts, copies and confidence."""

import io
import random
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from benchmarks import made
from benchmarks.common import (
    PHOTO_MANIFESTS,
    Bench,
    context_in,
    photo_matcher,
    pictures_in,
    run_parts,
    table,
)
from graphs.geometry import box_overlap
from index.parallel import threads
from retrieval import Collection, evaluate, search_collections
from retrieval.evaluation import TOP, average_precision
from retrieval.manifests import Answers
from retrieval.search.photo.indexes import other_sources

SOURCES = ("appearance", "structures", "regions")
RECALL_AT = 40


def headline(name: str, figures: dict[str, Any]) -> float:
    return figures["top1" if name.startswith("gardens") else "mAP"]


def manifests(bench: Bench) -> None:
    def row(name: str) -> list[object]:
        figures = evaluate(bench.data / f"{name}.json", bench.work / "plain")
        return [
            name,
            headline(name, figures),
            figures["found"] or "",
            figures["verified_precision"],
        ]

    table(
        ["Manifest", "mAP or top-1", "Found", "Verified: right"],
        map(row, (*PHOTO_MANIFESTS, "logos")),
    )


def sources(bench: Bench) -> None:
    """Each index alone, before any relaxation."""
    with bench.collection(*PHOTO_MANIFESTS) as collection:
        columns = [_source_figures(bench, collection, name) for name in PHOTO_MANIFESTS]
    labels = ["faiss order: mAP or top-1", *(f"Recall at {RECALL_AT}: {name}" for name in SOURCES)]
    table(["Measure", *PHOTO_MANIFESTS], zip(labels, *columns, strict=True))


def _source_figures(bench: Bench, collection: Collection, name: str) -> list[float]:
    manifest = bench.manifest(name)
    context = context_in(collection, manifest.folders)
    paths = {row["id"]: row["path"] for row in collection.list()}

    def figures(path: str, answers: Answers) -> list[float]:
        matcher, ranks = photo_matcher(path, context), {}
        for ranking in (matcher.looks[0], *context.ask(*other_sources(matcher))):
            order = [paths[picture] for picture in ranking.best(TOP) if paths[picture] != path]
            ranks[ranking.source] = [rank for rank, found in enumerate(order) if found in answers]
        order_alone = {
            "mAP": average_precision(ranks["appearance"], len(answers)),
            "top1": ranks["appearance"][:1] == [0],
        }
        return [
            headline(name, order_alone),
            *(sum(rank < RECALL_AT for rank in ranks[source]) / len(answers) for source in SOURCES),
        ]

    with threads() as pool:
        return np.mean(
            list(pool.map(figures, *zip(*manifest.queries, strict=True))), axis=0
        ).tolist()


def composites(bench: Bench) -> None:
    """The middle of 100 ukbench pictures, each pasted into a distractor at a third of its side."""
    folder, random = bench.work / "composites", np.random.default_rng(0)
    folder.mkdir(exist_ok=True)
    grounds, cases = pictures_in(bench.data / "distractors")[::14], []
    for number, (path, _) in enumerate(bench.manifest("ukbench").queries[:100]):
        original, ground = Image.open(path), Image.open(grounds[number]).convert("RGB")
        box = [round(share * side) for share in (0.2, 0.8) for side in original.size]
        crop = ImageOps.contain(original.crop(box), (max(ground.size) // 3, min(ground.size)))
        x, y = (int(random.integers(room + 1)) for room in np.subtract(ground.size, crop.size))
        ground.paste(crop, (x, y))
        if not (pasted := folder / f"{number}.jpg").exists():
            ground.save(pasted, quality=90)
        cases.append((path, box, str(pasted), np.array([x, y, x + crop.width, y + crop.height])))
    with bench.collection("ukbench") as collection:
        collection.index(folder)
        scope, outcomes = [*bench.manifest("ukbench").folders, folder], []
        for path, box, target, truth in cases:
            hits = [
                hit
                for hit in collection.search(path, 5, box=box, under=scope)
                if hit.path == target
            ]
            overlaps = [
                box_overlap(np.array(match.box), truth) for hit in hits for match in hit.matches
            ]
            outcomes.append([bool(hits), max(overlaps, default=0) >= 0.5])
    table(["In the top five", "... and boxed at IoU 0.5"], [np.mean(outcomes, axis=0)])


def _recompressed(image: Image.Image) -> Image.Image:
    image.reduce(2).save(content := io.BytesIO(), "JPEG", quality=25)
    return Image.open(content)


EDITS: dict[str, Callable[[Image.Image], Image.Image]] = {
    "Mirrored": ImageOps.mirror,
    "Quarter-turned": lambda image: image.transpose(Image.Transpose.ROTATE_90),
    "Greyscale": ImageOps.grayscale,
    "Left half": lambda image: image.crop((0, 0, image.width // 2, image.height)),
    "Middle, half of each side": lambda image: image.crop(
        (image.width // 4, image.height // 4, image.width * 3 // 4, image.height * 3 // 4)
    ),
    "Half size, JPEG quality 25": _recompressed,
    "Turned 30 degrees": lambda image: image.rotate(30, Image.Resampling.BICUBIC),
}


def copies(bench: Bench) -> None:
    """Edited copies of 150 pictures as queries; the original must be first."""
    folders = bench.manifest("ukbench").folders
    originals = [path for folder in folders for path in pictures_in(Path(folder))][::13][:150]
    with bench.collection("ukbench") as collection:

        def top1(edit: Callable[[Image.Image], Image.Image]) -> float:
            edited = (edit(Image.open(path).convert("RGB")) for path in originals)
            firsts = [hits[0].path for hits in collection.search_many(edited, 1, under=folders)]
            return float(
                np.mean([first == str(path) for first, path in zip(firsts, originals, strict=True)])
            )

        table(["Copy", "Top-1"], ([label, top1(edit)] for label, edit in EDITS.items()))


def confidence(bench: Bench) -> None:
    """Each set's queries, against its own collection and against one that lacks their scenes."""
    with bench.collection(*PHOTO_MANIFESTS) as collection:

        def share(queries: str, inside: str) -> float:
            paths = [path for path, _ in bench.manifest(queries).queries]
            found = search_collections(
                [collection], paths, under=bench.manifest(inside).folders, confident=True
            )
            return float(np.mean([bool(hits) for hits in found]))

        absent_from = {
            "ukbench": "holidays",
            "holidays": "ukbench",
            "gardens-night": "holidays",
            "gardens-left": "holidays",
        }
        table(
            ["Queries", "Confident, scene present", "Confident, scene absent"],
            ([name, share(name, name), share(name, other)] for name, other in absent_from.items()),
        )


def overlays(bench: Bench) -> None:
    """40 holidays queries and 120 other photos, all with one overlay, and the queries' views."""
    queries = bench.manifest("holidays").queries
    asked, unrelated = queries[:40], [path for path, _ in queries[40:]]
    unrelated += map(str, pictures_in(bench.data / "distractors")[:13])

    def row(label: str) -> list[object]:
        dice = random.Random(0)

        def marked(path: str) -> Image.Image:
            image = made.scaled(Image.open(path).convert("RGB"), 2)
            return made.OVERLAYS.get(label, lambda image, _: image)(image, dice)

        with tempfile.TemporaryDirectory() as db, Collection(db) as collection:
            for path in unrelated:
                collection.add(marked(path), f"marked{path}")
            for path in (path for _, answers in asked for path in answers):
                collection.add(path, f"view{path}")
            found = collection.search_many((marked(path) for path, _ in asked), TOP)
            outcomes = [
                (
                    hits[0].path.removeprefix("view") in answers,
                    sum(hit.confident and hit.path.startswith("marked") for hit in hits),
                )
                for hits, (_, answers) in zip(found, asked, strict=True)
            ]
        firsts, false = zip(*outcomes, strict=True)
        return [label, float(np.mean(firsts)), sum(false)]

    table(["Overlay", "Other view first", "Unrelated verified"], map(row, ["None", *made.OVERLAYS]))


if __name__ == "__main__":
    run_parts(__doc__, manifests, sources, composites, copies, confidence, overlays)
