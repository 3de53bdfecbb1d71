"""Accuracy with each model, and SigLIP 2's speed beside PyTorch.

`crowd` and `words` need `large` to have run. Set PEER_PYTHON as for `benchmarks.speed`.
"""

import statistics
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.common import (
    BY_TOP_1,
    DRAWING_MANIFESTS,
    LEARNED_MODEL,
    OTHER_MANIFESTS,
    PHOTO_MANIFESTS,
    WORDS_MODEL,
    Bench,
    run_parts,
    table,
)
from benchmarks.large import large_collection
from benchmarks.speed import ROUNDS, embedding, peer
from benchmarks.timing import contourdb, median_ms
from index.learned.encoder import Reader
from index.learned.models import identified, load_encoder
from retrieval import Collection, evaluate
from retrieval.evaluation import TOP, measure

CROWD = 10_000
PHRASES = (
    "a red bicycle", "swan", "two people on a beach at sunset", "an old map", "a mug on a desk",
    "ein Hund im Schnee", "une église gothique", "東京の夜景", "giraffe", "a page of handwriting",
)  # fmt: skip


def accuracy(bench: Bench, model: str) -> None:
    def row(name: str) -> list[object]:
        found = evaluate(bench.data / f"{name}.json", bench.work / model, model=model)
        others = (
            "found",
            "verified_precision",
            "verified_recall",
            "words_mAP",
            "words_and_query_top10",
        )
        return [
            name,
            found["top1" if name in BY_TOP_1 else "mAP"],
            *(found.get(one) or "" for one in others),
        ]

    table(
        [
            model,
            "mAP or top-1",
            "Found",
            "Verified: right",
            "... of the true",
            "Words",
            "... and drawing",
        ],
        map(row, OTHER_MANIFESTS + DRAWING_MANIFESTS + PHOTO_MANIFESTS),
    )


def siglip2(bench: Bench) -> None:
    accuracy(bench, WORDS_MODEL)


def dinov2(bench: Bench) -> None:
    accuracy(bench, LEARNED_MODEL)


def _crowded(bench: Bench) -> Path:
    return large_collection(bench, f"{CROWD}-{WORDS_MODEL}")


def crowd(bench: Bench) -> None:
    """ethz among 10,000 pictures."""
    with Collection(_crowded(bench)) as collection:
        figures = [
            measure(collection.search(query, TOP), answers, len(collection))["mAP"]
            for query, answers in bench.manifest("ethz").queries
        ]
        table(
            ["Pictures", "mAP", "By class"],
            [[len(collection), np.mean(figures), np.round(figures, 3)]],
        )


def pictures(bench: Bench) -> None:
    embedding(bench, WORDS_MODEL)


def words(bench: Bench) -> None:
    db, encoder = _crowded(bench), load_encoder(identified(WORDS_MODEL))
    assert isinstance(encoder, Reader)
    theirs = partial(peer, f"{WORDS_MODEL}-words", filler=CROWD)
    exact = np.array(
        theirs(list(PHRASES), [], dtype="float32", vectors=True, filler=0).json["vectors"]
    )
    cosines = (exact * list(map(encoder.embed_words, PHRASES))).sum(axis=1)
    table(["Mean cosine", "Least cosine"], [[cosines.mean(), cosines.min()]])
    rounds, memory = [], []
    with Collection(db) as collection:
        for phrase in PHRASES[:ROUNDS]:
            ours, whole = contourdb("search", "--words", phrase, "--db", db), theirs([], [phrase])
            warm = theirs([], list(PHRASES) * 2).json["query_s"]
            rounds.append(
                [
                    [
                        median_ms(lambda one: collection.search(words=one), PHRASES * 2),
                        1000 * statistics.median(warm),
                    ],
                    [1000 * ours.seconds, 1000 * whole.seconds],
                ]
            )
            memory.append([ours.memory_mb, whole.memory_mb])
    table(
        ["By words", "contourdb, ms", "PyTorch, ms", "Ratio"],
        (
            [name, round(ours), round(others), f"{others / ours:.1f}"]
            for name, (ours, others) in zip(
                ("Warm", "Whole process"), np.median(rounds, axis=0), strict=True
            )
        ),
    )
    table(["contourdb, MB", "PyTorch, MB"], [np.median(memory, axis=0).astype(int)])


if __name__ == "__main__":
    run_parts(__doc__, siglip2, dinov2, crowd, pictures, words)
