"""Matching each new picture against its nearest, and storing the links."""

from concurrent.futures import Executor
from functools import partial

import cv2
import numpy as np

from graphs.arrays import Floats
from graphs.geometry import corners, transformed
from graphs.matching.photo.match import locate, match_photo
from graphs.matching.photo.query import PhotoQuery
from graphs.scene import SceneGraph
from index.decoding.pixels import read_picture
from index.errors import PictureError
from index.ingest.batches import in_batches
from index.parallel import Inline
from index.progress import Progress
from index.store.links import Link
from index.store.store import Store
from index.vectors.searcher import Searcher
from retrieval.search.scene import score_of
from retrieval.search.sources import ByAppearance, ask

NEIGHBOURS = 6  # verified for each picture; a larger group is joined up through its members
LINK_SUPPORT = 11.0  # higher than a hit needs, since one false link joins two whole groups
# Between two duplicates' blurred thumbnails: in lightness anywhere, in a channel, and on average.
DUPLICATE_DIFFERENCES = (34, 70, 8)
DUPLICATE_DRIFT = 0.012  # of the long side, by which a duplicate's corners may be off


def link_new_pictures(store: Store, searcher: Searcher, pool: Executor, progress: Progress) -> None:
    """Match each picture that has not been matched yet. A kill loses a second's work."""
    waiting, done = store.links.waiting(), 0
    for batch in in_batches(searcher.map(pool, partial(_links, searcher), waiting)):
        with store.transaction():
            for picture, links in batch:
                store.links.put(picture, links)
        progress("Matching", done := done + len(batch), len(waiting))


def _links(searcher: Searcher, picture: int, stored: SceneGraph) -> tuple[int, list[Link]]:
    query = PhotoQuery.from_graph(stored)
    side, links = query.sides[0], []
    nearest = ask(
        searcher, Inline(), ByAppearance(side.residuals, query.view_weights, 8 * NEIGHBOURS)
    )[0]
    for other, graph in searcher.graphs(nearest.without(np.array([picture])).best(NEIGHBOURS)):
        match = match_photo(query, side, graph)
        find = locate(query, graph, match) if match.support >= LINK_SUPPORT else None
        if find and find.verified:
            same = _is_duplicate(searcher, picture, other, stored, graph, find.transform)
            kind = "duplicate" if same else "scene"
            links.append(
                Link(
                    min(picture, other),
                    max(picture, other),
                    kind,
                    round(score_of(match.evidence), 4),
                )
            )
    return picture, links


def _is_duplicate(
    searcher: Searcher,
    picture: int,
    other: int,
    ours: SceneGraph,
    theirs: SceneGraph,
    transform: Floats,
) -> bool:
    """People delete duplicates, and graphs alone would miss another name on the same form."""
    ends = [corners(graph.frame) for graph in (ours, theirs)]
    gaps = np.linalg.norm(transformed(ends[0], transform)[:, None] - ends[1], axis=2)
    if not gaps.min(axis=1).max() <= DUPLICATE_DRIFT * max(theirs.size):
        return False
    files = {number: stored.thumbnail() for number, stored in searcher.stored([picture, other])}
    if not (one := files.get(picture)) or not (two := files.get(other)):
        return False
    exact = cv2.getAffineTransform(ends[0][:3], ends[1][gaps.argmin(axis=1)[:3]])
    try:
        first, second = (
            cv2.resize(read_picture(file).rgb, graph.size)
            for file, graph in ((one, ours), (two, theirs))
        )
    except PictureError:
        return False
    first = cv2.warpAffine(first, exact, theirs.size, borderMode=cv2.BORDER_REPLICATE)
    difference = cv2.GaussianBlur(first.astype(np.float32) - second, (0, 0), 2.5)
    seen = (
        np.abs(difference.mean(axis=2)).max(),
        np.abs(difference).max(),
        np.abs(difference).mean(),
    )
    return bool(np.less_equal(seen, DUPLICATE_DIFFERENCES).all())
