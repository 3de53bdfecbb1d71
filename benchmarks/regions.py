"""The regions paper's protocol on ukbench, and how well the 260-d index follows equation 7."""

import numpy as np

from benchmarks.common import Bench, run_parts, stored_graphs, table
from graphs.regions.distance import distances, index_form
from index.vectors.codecs import REGIONS
from retrieval import Collection
from retrieval.collection import searcher_of
from retrieval.evaluation import measure
from retrieval.manifests import Answers
from retrieval.options import Method
from retrieval.scope import Scope
from retrieval.search.published import RESCORING_LISTS, RESCORING_NEIGHBOURS

SCENES = 10  # in one trial, each of four views


def protocol(bench: Bench) -> None:
    """Each picture of a trial is a query among the other 39."""
    scenes = [[path, *answers] for path, answers in bench.manifest("ukbench").queries]
    trials = [
        scenes[start : start + SCENES] for start in range(0, len(scenes) - SCENES + 1, SCENES)
    ]
    with bench.collection("ukbench") as collection:
        methods: tuple[Method, ...] = ("regions", "best")
        table(
            ["Method", "Normalised average rank"],
            (
                [method, f"{np.mean([_trial(collection, trial, method) for trial in trials]):.4f}"]
                for method in methods
            ),
        )


def _trial(collection: Collection, scenes: list[list[str]], method: Method) -> float:
    paths = [path for scene in scenes for path in scene]
    answers = [
        Answers({other: [] for other in scene if other != path})
        for scene in scenes
        for path in scene
    ]
    found = collection.search_many(paths, len(paths), method=method, under=paths)
    return float(
        np.mean(
            [
                measure(hits, right, len(paths) - 1)["normalised_rank"]
                for hits, right in zip(found, answers, strict=True)
            ]
        )
    )


def index_recall(bench: Bench) -> None:
    """For the regions of 25 queries: the exact ten nearest among those that the index returns."""
    manifest = bench.manifest("ukbench")
    with bench.collection("ukbench") as collection:
        graphs = stored_graphs(collection, manifest.folders)
        searcher, ids = (
            searcher_of([collection], Scope(under=manifest.folders)),
            {row["path"]: row["id"] for row in collection.list()},
        )
        shares = []
        for query, _ in manifest.queries[::5]:
            regions = graphs[query][0].regions
            others = {
                ids[path]: graph.regions for path, (graph, _) in graphs.items() if path != query
            }
            every = np.concatenate(
                [
                    picture << REGIONS.shift | np.arange(len(theirs))
                    for picture, theirs in others.items()
                ]
            )
            exact = every[
                np.hstack([distances(regions, theirs) for theirs in others.values()]).argsort(
                    axis=1
                )[:, :10]
            ]
            _, returned = searcher.nearest(
                "regions", index_form(regions), RESCORING_NEIGHBOURS, RESCORING_LISTS
            )
            shares += [
                np.isin(best, found).mean() for best, found in zip(exact, returned, strict=True)
            ]
    table(
        ["Regions stored", "Neighbours fetched", "Share of the exact top ten"],
        [[len(every), RESCORING_NEIGHBOURS, float(np.mean(shares))]],
    )


if __name__ == "__main__":
    run_parts(__doc__, protocol, index_recall)
