"""Searching with several examples, and the pairs for structure from motion.

The part `pairs` needs pycolmap, which is no dependency.
"""

import shutil
import statistics
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from benchmarks.common import Bench, run_parts, table
from retrieval import Collection, evaluate
from retrieval.display.networks import write_pairs
from retrieval.evaluation import TOP, measure

NEAREST = 5


def marks(bench: Bench) -> None:
    """Each brand's three marks as one query."""
    manifest, brands = bench.manifest("logos"), defaultdict(list)
    for path, answers in manifest.queries:
        brands[min(answers)].append((path, answers))
    with bench.collection("logos") as collection:
        figures = [
            measure(
                collection.search(
                    top=TOP, like=[path for path, _ in asked], under=manifest.folders
                ),
                asked[0][1],
                len(collection),
            )["mAP"]
            for asked in brands.values()
        ]
    table(["Brands", "mAP"], [[len(figures), statistics.mean(figures)]])


def feedback(bench: Bench) -> None:
    def row(name: str) -> list[object]:
        figures = evaluate(bench.data / f"{name}.json", bench.work / "plain", feedback=1)
        before, after = figures["unjudged_mAP_before"], figures["unjudged_mAP"]
        return [name, before, after, 1 - (1 - after) / (1 - before)]

    table(
        ["Unjudged mAP", "Before", "After", "Less error"],
        map(row, ("paris", "logos", "sketchbook")),
    )


def pairs(bench: Bench) -> None:
    """Seconds of COLMAP's matching, and the pictures in each model that it then makes."""
    import pycolmap

    folder = bench.data / "sites"
    with tempfile.TemporaryDirectory() as scratch, Collection(Path(scratch, "db")) as collection:
        began = time.perf_counter()
        collection.index(folder)
        write_pairs(listed := Path(scratch, "pairs.txt"), chosen := collection.pairs(NEAREST))
        choosing = time.perf_counter() - began
        pycolmap.extract_features(some := Path(scratch, "some.db"), folder)
        every = shutil.copy(some, Path(scratch, "all.db"))
        began = time.perf_counter()
        pairing = pycolmap.ImportedPairingOptions(match_list_path=listed)
        pycolmap.match_image_pairs(some, pairing_options=pairing)
        middle = time.perf_counter()
        pycolmap.match_exhaustive(every)
        times = middle - began, time.perf_counter() - middle
        models = pycolmap.incremental_mapping(some, folder, Path(scratch)).values()
        registered = [model.num_reg_images() for model in models]
    table(
        ["Pairs", "Choosing them", "Matching them", "Matching all", "Registered"],
        [[len(chosen), choosing, *times, registered]],
    )


if __name__ == "__main__":
    run_parts(__doc__, marks, feedback, pairs)
