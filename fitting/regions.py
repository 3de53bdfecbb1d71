"""Fit the weights of equation 7 and the pairing threshold, on warped copies of distractors.

It prints the best settings for graphs/regions/distance.py. The position's weight is held at 1.
"""

from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.common import arguments, pictures_in, table
from fitting.warps import second_view
from graphs.matching.published.regions import pair_up
from graphs.regions.detect import find_regions
from graphs.regions.distance import distance_terms
from graphs.scene import Regions
from index.decoding.reading import read_picture
from index.parallel import threads

SCENES = 40  # in one trial
TRIALS = 5
GRID = ((1.5, 3, 6), (0.5, 1.5, 3), (0.9, 1.3, 1.8, 2.6))  # colour, shape, threshold


def two_views(path: Path, seed: int) -> tuple[Regions, Regions]:
    rgb = read_picture(path).rgb
    return find_regions(second_view(rgb, seed, motion=2)[0]), find_regions(rgb)


def main() -> None:
    paths = pictures_in(arguments(__doc__).data / "distractors")[::7][: SCENES * TRIALS]
    with threads() as pool:
        views = list(pool.map(two_views, paths, range(len(paths))))
    # For each query, its own original comes first and then the trial's others.
    terms = [
        [distance_terms(query, views[(i + j * TRIALS) % len(views)][1]) for j in range(SCENES)]
        for i, (query, _) in enumerate(views)
    ]
    rows = []
    for colour, shape, threshold in product(*GRID):
        weights = np.array([1, colour, shape], np.float32)
        distances = np.array(
            [
                [pair_up(np.tensordot(weights, pair, 1), threshold).distance for pair in row]
                for row in terms
            ]
        )
        rows.append(
            [float((distances[:, 1:] <= distances[:, :1]).mean()), colour, shape, threshold]
        )
    table(["Normalised rank", "Colour", "Shape", "Threshold"], sorted(rows)[:8])


if __name__ == "__main__":
    main()
