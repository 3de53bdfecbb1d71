"""Analysing large pictures closely, in the folders for which that was asked."""

import os
from concurrent.futures import Executor
from contextlib import suppress
from itertools import product

import numpy as np

from graphs.extract import extract
from graphs.packing import pack
from graphs.tiling import MOST_ZOOM, detail_zoom, tile_boxes
from graphs.working import working_size
from index.decoding.formats import suffix_of
from index.decoding.jpeg import thumbnail_of
from index.decoding.reading import read_picture
from index.errors import InputError, PictureError
from index.ingest.batches import store_each
from index.parallel import cores, in_order
from index.paths import is_inside
from index.progress import Progress, counting
from index.store.holdings import Holding
from index.store.selection import Condition, inside_of
from index.store.store import Store
from index.store.tiles import Tile


def choose_detail(store: Store, roots: list[bytes], detail: bool) -> None:
    """Turning it off deletes the tiles that no other folder wants."""
    with store.transaction():
        if detail:
            store.tiles.add_folders(roots)
            return
        for root in roots:
            store.tiles.remove_folders(root)
        for root, outer in product(roots, store.tiles.folders()):
            if is_inside(root, outer):
                raise InputError(
                    f"{os.fsdecode(root)} is in {os.fsdecode(outer)}, which has --detail. "
                    "Turn it off there."
                )
        wanted = store.holdings.pictures(Condition.any_of(map(inside_of, store.tiles.folders())))
        store.tiles.drop(np.setdiff1d(store.tiles.owners()[:, 1], wanted))


def zoom_of(held: Holding) -> float | None:
    """A PDF's pixels are points, and it has far more detail than they say."""
    if held.state != "indexed":
        return None
    return MOST_ZOOM if suffix_of(held.path) == ".pdf" else detail_zoom(held.width, held.height)


def add_detail(store: Store, pool: Executor, progress: Progress) -> int:
    """For each large picture that lacks it, if its file is there. Returns how many got it."""
    lacking = {
        held.picture: held
        for folder in store.tiles.folders()
        for held in store.holdings.without_tiles(folder)
        if zoom_of(held) and held.presence() == "present"
    }
    done = []

    def put(made: tuple[int, list[Tile]]) -> None:
        if made[1]:
            store.tiles.put(*made)
            done.append(made[0])

    made = in_order(pool, _tiles, lacking.values(), 2 * cores())
    store_each(store, made, put, counting(progress, "Analysing closely", len(lacking)))
    return len(done)


def _tiles(held: Holding) -> tuple[int, list[Tile]]:
    tiles, zoom = [], zoom_of(held) or 1
    with suppress(PictureError):
        rgb = read_picture(os.fsdecode(held.path), None, held.page, zoom).rgb
        scale = np.tile(np.divide(working_size(held.width, held.height), rgb.shape[1::-1]), 2)
        for box in tile_boxes(rgb.shape[1], rgb.shape[0]):
            part = np.ascontiguousarray(rgb[box[1] : box[3], box[0] : box[2]])
            x0, y0, x1, y1 = (scale * box - 0.5).tolist()
            tiles.append(Tile(x0, y0, x1, y1, pack(extract(part)), thumbnail_of(part)))
    return held.picture, tiles if held.presence() == "present" else []
