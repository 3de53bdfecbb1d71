"""Fit graphs/fitted/MODEL.npz, which maps a query's embedding towards its pictures.

It uses the distractors, and doodles of words that no manifest queries. Name the models as parts.
"""

import json

import numpy as np

from benchmarks.common import MODELS, Bench, arguments
from graphs.arrays import Floats, unit_rows
from graphs.fitted import FOLDER
from graphs.sketch.redrawing import redrawn
from index.learned.encoder import Encoder, Reader
from index.learned.models import identified, load_encoder
from index.learned.spaces import Space
from index.parallel import threads
from retrieval.collection import searcher_of
from retrieval.scope import Scope

DAMPING = 4.0  # of whitening, in mean variances: larger leaves the embedding more as it is
RIDGE = 5.0  # likewise, of the regression from a doodle to its word
NAMED = 0.7  # that regression's share beside the whitened doodle


def whitening(residuals: Floats) -> Floats:
    covariance = np.cov(residuals.T)
    size = len(covariance)
    return np.linalg.inv(covariance * size / np.trace(covariance) + DAMPING * np.eye(size))


def scaled(mapping: Floats, vectors: Floats) -> Floats:
    """So that it gives these a length of about 1."""
    return mapping / np.linalg.norm(vectors @ mapping, axis=1).mean()


def doodles(bench: Bench, encoder: Encoder) -> tuple[Floats, list[str]]:
    rows = list(map(json.loads, (bench.data / "doodles-to-fit.ndjson").read_text().splitlines()))
    kept = bench.work / f"doodles-{encoder.name}.npy"
    if not kept.exists():
        sheets = ([np.array(line, np.float32).T for line in row["drawing"]] for row in rows)
        with threads() as pool:
            np.save(kept, list(pool.map(lambda lines: encoder.embed(redrawn(lines)), sheets)))
    return np.load(kept), [row["word"] for row in rows]


def fit(bench: Bench, model: str) -> Space:
    encoder, folder = load_encoder(identified(model)), bench.data / "distractors"
    with bench.collection("scenery", model=model) as collection:
        searcher = searcher_of([collection], Scope(under=[folder]))
        photos = np.array(list(searcher.embeddings(searcher.pictures()).values()))
    from_photo = whitening(unit_rows(photos - photos.mean(axis=0)))
    drawings, words = doodles(bench, encoder)
    names, labels = np.unique(words, return_inverse=True)
    centred = drawings - drawings.mean(axis=0)
    styles = (
        centred - np.array([centred[labels == i].mean(axis=0) for i in range(len(names))])[labels]
    )
    mapping = scaled(whitening(styles), centred)
    if isinstance(encoder, Reader):
        texts = np.array([encoder.embed_words(f"this is a photo of a {name}.") for name in names])
        ridge = RIDGE * styles.var(axis=0).mean() * len(centred) * np.eye(len(mapping))
        targets = unit_rows(texts - texts.mean(axis=0))[labels]
        naming = np.linalg.solve(centred.T @ centred + ridge, centred.T @ targets)
        mapping += NAMED * scaled(naming, centred)
    mapping = scaled(mapping, centred) + scaled(mapping @ from_photo, centred)
    return Space(photos.mean(axis=0), drawings.mean(axis=0), from_photo, mapping)


if __name__ == "__main__":
    bench = arguments(__doc__, MODELS)
    for model in bench.parts:
        arrays = {name: np.float16(array) for name, array in fit(bench, model)._asdict().items()}
        np.savez_compressed(FOLDER / f"{model}.npz", **arrays)
