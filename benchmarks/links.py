"""The collection's graph: leaks, following links, loop closure, and linking at scale.

The part `scale` needs `benchmarks.large` first. Set SEED for another draw of the leaks.
"""

import os
import random
import shutil
import tempfile
from collections import Counter
from functools import partial, reduce
from itertools import pairwise
from pathlib import Path

import cv2
import networkx as nx
import numpy as np
from PIL import Image

from benchmarks import made
from benchmarks.common import (
    BY_TOP_1,
    PHOTO_MANIFESTS,
    Bench,
    columns,
    pictures_in,
    run_parts,
    table,
)
from benchmarks.large import chosen_collections, large_collection
from benchmarks.timing import contourdb, median_ms, seconds, served
from examples.camera import closures
from index.kinds import KINDS
from retrieval import Collection, evaluate

CHANGES = ("Mirrored", "Cropped", "Stretched", "Grey")
LEAKS = {name: [name] for name in CHANGES} | {"All four": list(CHANGES)}
EACH = 60  # leaks of each kind
GAP, TOLERANCE = 20, 2  # frames that are too recent to close a loop, and that a closure may be off


def leaks(bench: Bench) -> None:
    """Half of the distractors are a training set, and the rest a test set with edits of those."""
    dice, pictures = (
        random.Random(int(os.environ.get("SEED", 0))),
        pictures_in(bench.data / "distractors"),
    )
    dice.shuffle(pictures)
    half, true = len(pictures) // 2, {}
    with tempfile.TemporaryDirectory() as scratch, Collection(Path(scratch, "db")) as collection:
        train, test = Path(scratch, "train").resolve(), Path(scratch, "test").resolve()
        for folder, some in ((train, pictures[:half]), (test, pictures[half:])):
            folder.mkdir()
            for path in some:
                shutil.copy(path, folder)
        for number, path in enumerate(pictures[: EACH * len(LEAKS)]):
            name = list(LEAKS)[number // EACH]
            image = reduce(
                lambda one, edit: made.EDITS[edit](one, dice),
                LEAKS[name],
                Image.open(path).convert("RGB"),
            )
            image.save(leak := test / f"leak-{number}.jpg", quality=85)
            true[str(leak), str(train / path.name)] = name
        kinds = {(row["a"], row["b"]): row["kind"] for row in collection.compare(test, train)}
        missing = {row["path"] for row in collection.compare(test, train, missing=True)}
    found = Counter((name, kinds.get(pair)) for pair, name in true.items())
    table(
        ["Leak", "Found", "... as an edit"],
        ([name, 1 - found[name, None] / EACH, found[name, "edit"] / EACH] for name in LEAKS),
    )
    table(["Leaks that --missing lists"], [[np.mean([leak in missing for leak, _ in true])]])
    others = sorted((Path(a).name, Path(b).name, kinds[a, b]) for a, b in kinds.keys() - true)
    table([f"Other pairs among {len(pictures):,}", "", "Kind"], others)


def following(bench: Bench) -> None:
    names = (*PHOTO_MANIFESTS, "paris")
    with tempfile.TemporaryDirectory() as db, Collection(db) as collection:

        def figures() -> list[float]:
            return [
                evaluate(bench.data / f"{name}.json", db)["top1" if name in BY_TOP_1 else "mAP"]
                for name in names
            ]

        before = figures()
        collection.groups()
        table(["", *names], [["No links", *before], ["With links", *figures()]])


def loops(bench: Bench) -> None:
    """The video is the walk by day on the right, and then another walk."""

    def row(second: str) -> list[object]:
        walks = [pictures_in(bench.data / "gardens" / name) for name in ("day_right", second)]
        with tempfile.TemporaryDirectory() as scratch, Collection(Path(scratch, "db")) as places:
            write_video(video := f"{scratch}/walk.avi", walks[0] + walks[1])
            places.search(walks[0][0])
            found = []
            taken = seconds(lambda: found.extend(closures(video, places, GAP)))
        closed = sorted(
            (
                (hit.score, abs(number - len(walks[0]) - hit.data["frame"]))
                for number, hit in found
                if hit
            ),
            reverse=True,
        )
        right = np.array([miss <= TOLERANCE for _, miss in closed])
        recalls = np.array([np.cumprod(right).sum(), right.sum()]) / len(walks[1])
        return [
            second,
            *recalls,
            right.mean(),
            max(miss for _, miss in closed),
            round(len(found) / taken, 1),
        ]

    table(
        [
            "Second walk",
            "Recall at 100% precision",
            "Recall",
            "Precision",
            "Worst miss, frames",
            "Frames a second",
        ],
        map(row, ("day_left", "night_right")),
    )


def walks(bench: Bench) -> None:
    """Two walks in one collection: how much of what searches verify between them the links hold."""
    day, night = (bench.data / "gardens" / name for name in ("day_right", "night_right"))
    with tempfile.TemporaryDirectory() as db, Collection(db) as collection:
        collection.index(day, night)
        found = collection.search_many(pictures_in(night), 30, confident=True)
        matches = [(hit.query, hit.path) for hits in found for hit in hits]
        matches = [pair for pair in matches if Path(pair[1]).parent == day]
        graph = collection.network()
    near = dict(nx.all_pairs_shortest_path_length(graph, 2))
    table(
        ["Verified matches", "Links between the walks", "Within two hops", "Joined stretches"],
        [
            [
                len(matches),
                sum(Path(a).parent != Path(b).parent for a, b in graph.edges),
                np.mean([b in near[a] for a, b in matches]),
                sorted(map(len, nx.connected_components(graph)), reverse=True),
            ]
        ],
    )


def write_video(path: str, frames: list[Path]) -> None:
    size = Image.open(frames[0]).size
    writer = cv2.VideoWriter(path, cv2.CAP_OPENCV_MJPEG, cv2.VideoWriter.fourcc(*"MJPG"), 1, size)
    for frame in frames:
        writer.write(cv2.resize(cv2.imread(str(frame)), size))
    writer.release()


def scale(bench: Bench) -> None:
    """Commands are in seconds, with their peak MB. The first `groups` links and confirms."""
    made = sorted((bench.work / "made").iterdir())[:2]

    def column(name: str) -> dict[str, object]:
        shutil.rmtree(db := bench.work / f"linked-{name}", ignore_errors=True)
        shutil.copytree(large_collection(bench, name), db)
        with tempfile.TemporaryDirectory() as scratch, Collection(db) as collection:
            indexing = contourdb("index", *made, "--db", f"{scratch}/sample", "--json")
            linking = contourdb("groups", "--db", db)
            pace, size = indexing.seconds / indexing.json["added"], len(collection)
            paths = random.Random(0).sample([row["path"] for row in collection.list()], 101)
            routes = [seconds(partial(collection.route, *ends)) for ends in pairwise(paths)]
            related = median_ms(lambda path: collection.related(path, 2), paths)
            figures = {
                "`groups`, at first": linking,
                "... ms a picture": f"{1000 * linking.seconds / size:.1f}",
                "... times the indexing": f"{linking.seconds / size / pace:.1f}",
                "Links each": f"{2 * collection.info()['links'] / size:.1f}",
                "`groups` again": contourdb("groups", "--db", db),
                "`related`": contourdb("related", paths[0], "--db", db),
                "`network`": contourdb("network", "--out", f"{scratch}/all.graphml", "--db", db),
                "`compare`, 1,000 with 1,000": contourdb("compare", *made, "--db", db),
                "Python: `related`, 2 hops, ms": f"{related:.1f}",
                "Python: `route`, ms": f"{1000 * np.median(routes):.1f}",
                "... at most": round(1000 * max(routes)),
            }
        with served(db) as (client, _):
            took = [
                seconds(lambda kind=kind: client.get(f"/groups?kind={kind}").raise_for_status())
                for kind in KINDS
            ]
        return figures | {"Page: each kind of group": ", ".join(f"{one:.2f}" for one in took)}

    columns([name for name in chosen_collections(bench) if name.isdigit()], column)


if __name__ == "__main__":
    run_parts(__doc__, leaks, following, walks, loops, scale)
