"""Fit graphs/fitted/codebook.npz on a folder of unlabelled pictures.

    python -m fitting.codebook FOLDER [appearance|regions|structures]...

Stored collections depend on these arrays, and each records which it was made with. A new
codebook therefore needs a new format version, with a migration.
"""

import sys
from pathlib import Path

import faiss
import numpy as np
import scipy.linalg

from fitting.warps import second_view
from graphs.appearance.descriptors import CODE_BYTES, DIMENSIONS
from graphs.appearance.patches import GRADIENT_SIZE, PATCH_SIZE
from graphs.appearance.signatures import WORDS
from graphs.arrays import Floats, unit_rows
from graphs.codebook import CODEBOOK_FILE
from graphs.contours.boundaries import boundary_probability
from graphs.contours.curves import indexed_curves
from graphs.contours.pyramid import LEVEL_RATIO
from graphs.extract import contour_nodes, extract
from graphs.geometry import transformed
from graphs.regions.detect import find_regions
from graphs.regions.distance import index_form
from graphs.working import to_lab
from index.decoding.reading import read_picture
from index.parallel import threads

# By view: weight of colour, weight of lightness, ridge on the noise, and power of the whitening.
RECIPES = [(1.0, 0.3, 0.1, 0.25), (0.0, 0.0, 1.0, 0.1)]
REGION_COMPONENTS = 16
REGION_LISTS = 256
STRUCTURE_LISTS = 2048


def twin_patches(path: Path, seed: int) -> Floats:
    """(2, 2, n, PATCH_SIZE): by picture and view, patches of nodes found again in a second view."""
    rgb = read_picture(path).rgb
    other, matrix = second_view(rgb, seed)
    (one, patches), (two, other_patches) = contour_nodes(to_lab(rgb)), contour_nodes(to_lab(other))
    one, two = one[one.described], two[two.described]
    if not len(one) or not len(two):
        return np.zeros((2, 2, 0, PATCH_SIZE), np.float32)
    gap = np.linalg.norm(transformed(one.midpoints, matrix)[:, None] - two.midpoints, axis=2)
    gap *= LEVEL_RATIO ** one.level[:, None]
    gap[one.level[:, None] != two.level] = np.inf
    gap[np.cos(one.normal_angles[:, None] - two.normal_angles) < 0.85] = np.inf
    found = gap.min(axis=1) < 4
    return np.array([patches[:, found], other_patches[:, gap.argmin(axis=1)[found]]])


def channel_weights(colour: float, lightness: float) -> Floats:
    """A linear map that weighs the colour grid, and halves its mean lightness."""
    weights = np.eye(PATCH_SIZE, dtype=np.float32)
    weights[GRADIENT_SIZE:] *= colour
    lights = np.arange(GRADIENT_SIZE, PATCH_SIZE, 3)
    weights[np.ix_(lights, lights)] = lightness * (np.eye(len(lights)) - 0.5 / len(lights))
    return weights


def centres(vectors: Floats, count: int) -> Floats:
    kmeans = faiss.Kmeans(vectors.shape[1], count, niter=20, seed=1, max_points_per_centroid=500)
    kmeans.train(np.ascontiguousarray(vectors))
    return kmeans.centroids


def fit_view(patches: Floats, twins: Floats, recipe: tuple[float, ...]) -> dict[str, Floats]:
    """Keep the directions in which patches differ most and twins differ least."""
    colour, lightness, ridge, power = recipe
    weights = channel_weights(colour, lightness)
    noise = np.cov(((patches - twins) @ weights).T)
    noise += np.eye(PATCH_SIZE) * ridge * np.trace(noise) / PATCH_SIZE
    values, vectors = scipy.linalg.eigh(np.cov((patches @ weights).T), noise)
    best = vectors[:, ::-1][:, :DIMENSIONS] / values[::-1][:DIMENSIONS] ** power
    projection, mean = (weights @ best).astype(np.float32), patches.mean(axis=0)
    descriptors = unit_rows((patches - mean) @ projection)
    opq = faiss.OPQMatrix(DIMENSIONS, CODE_BYTES)
    opq.niter = 12
    opq.train(descriptors[::8].copy())
    rotation = faiss.vector_to_array(opq.A).reshape(DIMENSIONS, DIMENSIONS).T
    descriptors = descriptors @ rotation
    parts = np.split(descriptors[::4], CODE_BYTES, axis=1)
    mixing = np.linalg.qr(np.random.default_rng(0).normal(size=(DIMENSIONS, DIMENSIONS)))[0]
    return {
        "patch_mean": mean,
        "patch_projection": projection @ rotation,
        "words": centres(descriptors, WORDS),
        "code_centroids": np.array([centres(part, 256).T for part in parts]),
        "signature_rotation": mixing,
    }


def fit_appearance(paths: list[Path]) -> dict[str, Floats]:
    with threads() as pool:
        twins = np.concatenate(list(pool.map(twin_patches, paths[::2], range(len(paths)))), axis=2)
    views = [fit_view(*twins[:, view], recipe) for view, recipe in enumerate(RECIPES)]
    return {name: np.array([view[name] for view in views]) for name in views[0]}


def quantiser(name: str, vectors: Floats, lists: int, percentile: float) -> dict[str, Floats]:
    """The centres of the inverted lists, and how far residuals reach in each dimension."""
    found = centres(vectors, lists)
    nearest = faiss.knn(vectors[:100_000], found, 1)[1][:, 0]
    reach = np.percentile(np.abs(vectors[:100_000] - found[nearest]), percentile, axis=0)
    return {f"{name}_centres": found, f"{name}_reach": reach}


def fit_regions(paths: list[Path]) -> dict[str, Floats]:
    with threads() as pool:
        forms = np.concatenate(
            list(pool.map(lambda path: index_form(find_regions(read_picture(path).rgb)), paths))
        )
    basis = np.linalg.eigh(np.cov(forms.T))[1].T[::-1][:REGION_COMPONENTS].astype(np.float32)
    return {"region_basis": basis} | quantiser("region", forms @ basis.T, REGION_LISTS, 99.95)


def fit_structures(paths: list[Path]) -> dict[str, Floats]:
    def curves(path: Path) -> Floats:
        graph = extract(read_picture(path).rgb)
        return indexed_curves(graph.segments, boundary_probability(graph)).descriptors

    with threads() as pool:
        return quantiser(
            "structure", np.concatenate(list(pool.map(curves, paths))), STRUCTURE_LISTS, 99.7
        )


FITS = {"appearance": fit_appearance, "regions": fit_regions, "structures": fit_structures}


def main() -> None:
    paths = sorted(Path(sys.argv[1]).iterdir())
    for part in sys.argv[2:] or FITS:
        arrays = dict(np.load(CODEBOOK_FILE)) if CODEBOOK_FILE.exists() else {}
        arrays |= {name: array.astype(np.float16) for name, array in FITS[part](paths).items()}
        np.savez_compressed(CODEBOOK_FILE, **arrays)


if __name__ == "__main__":
    main()
