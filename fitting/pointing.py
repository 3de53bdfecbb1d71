"""Fit the choice of a box for words, on the true boxes of things and of ETHZ."""

import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from benchmarks.common import WORDS_MODEL, Bench, arguments, context_in, table
from fitting.training import Batch, save, train
from graphs.arrays import Floats
from graphs.geometry import box_overlap, box_under, inverse
from graphs.matching.pointing import Pointer
from graphs.perceptron import Perceptron
from graphs.working import from_working
from retrieval.search.words import text_of

ETHZ_NAMES = {"applelogo": "apple logo"}  # the rest are their drawings' names
UNITS, DECAY, RATE, STEPS, BATCH = 16, 0.01, 0.02, 600, 8
SHARPNESS = 20.0  # of the wanted odds, in a box's overlap
FOLDS, BEST = 4, 10


class Case(NamedTuple):
    manifest: str
    words: str
    pointer: Pointer
    true: Floats  # (n, 4): in working pixels
    among_best: bool  # its picture is one of the best ten hits

    def overlaps(self, boxes: Floats) -> Floats:
        return np.asarray(box_overlap(boxes[:, None], self.true).max(axis=1))


def cases(bench: Bench, name: str) -> Iterator[Case]:
    manifest = bench.manifest(name)
    asked = [(answers.words or "", answers) for answers in manifest.worded]
    for query, answers in manifest.queries:
        stem = Path(query).stem.removesuffix("s")
        asked.append((ETHZ_NAMES.get(stem, stem), answers))
    with bench.collection(name, model=WORDS_MODEL) as collection:
        searcher = context_in(collection, manifest.folders).searcher
        rows = {row["path"]: row for row in collection.list()}
        for words, answers in asked:
            text = text_of(words, searcher)
            hits = collection.search(words=words, top=2 * BEST, under=manifest.folders)
            best = [hit.path for hit in hits if hit.path not in answers.ignored][:BEST]
            for path, boxes in answers.items():
                row = rows[path]
                ((_, graph),) = searcher.graphs([row["id"]])
                pointer = Pointer(searcher.tokens([row["id"]])[row["id"]], text.contrast, graph)
                inward = inverse(from_working((row["width"], row["height"])))
                true = np.array([box_under(one, inward) for one in boxes])
                yield Case(name, words, pointer, true, path in best)


def fit(some: list[Case]) -> Perceptron:
    """Among the boxes about a peak, the odds are to follow the overlap with a true one."""
    lists = []
    for case in some:
        boxes = case.pointer.boxes_about(int(case.pointer.smooth.argmax()))
        overlaps = case.overlaps((boxes * np.tile(case.pointer.cell, 2)).astype(np.float32))
        if overlaps.max() >= 0.5:
            lists.append((case.pointer.measures(boxes), softmax(SHARPNESS * overlaps)))
    dice = np.random.default_rng(0)

    def batch() -> Batch:
        measures, wanted = zip(*(lists[i] for i in dice.choice(len(lists), BATCH)), strict=True)
        cuts = np.cumsum(list(map(len, wanted)))[:-1]

        def slope(odds: Floats) -> Floats:
            return (
                np.concatenate(list(map(softmax, np.split(odds, cuts)))) - np.concatenate(wanted)
            ) / BATCH

        return np.concatenate(measures), slope

    sample = np.concatenate([measures[::20] for measures, _ in lists])
    return train(sample, iter(batch, None), STEPS, UNITS, DECAY, RATE)


def held_out(every: list[Case]) -> list[bool]:
    """Whether each first box is right, with a perceptron that was fitted on other classes."""
    folds = [zlib.crc32(case.words.encode()) % FOLDS for case in every]
    scores = [
        fit([case for case, its in zip(every, folds, strict=True) if its != fold])
        for fold in range(FOLDS)
    ]
    return [
        bool(case.overlaps(case.pointer.finds(scores[fold])[0].box[None])[0] >= 0.5)
        for case, fold in zip(every, folds, strict=True)
    ]


def main() -> None:
    bench, names = arguments(__doc__), ("things", "ethz")
    every = [case for name in names for case in cases(bench, name)]
    right, of = np.array(held_out(every)), np.array([case.manifest for case in every])
    best = np.array([case.among_best for case in every])
    rows = ([name, right[of == name].mean(), right[best & (of == name)].mean()] for name in names)
    table(["Manifest", "First box right", "... among the best ten"], rows)
    save("pointing", fit(every))


if __name__ == "__main__":
    main()
