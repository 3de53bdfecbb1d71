"""Analysing large pictures closely, in tiles."""

import os
from concurrent.futures import Executor
from contextlib import suppress

import numpy as np

from graphs.extract import extract
from graphs.frame import working_size
from graphs.packing import pack
from graphs.tiling import tile_boxes
from index.decoding.jpeg import packed_plate
from index.decoding.reading import read_picture
from index.errors import PictureError
from index.ingest.batches import store_each
from index.ingest.detail import zoom_of
from index.machine import cores
from index.parallel import in_order
from index.progress import Progress, counting
from index.store.holdings import Holding
from index.store.store import Store
from index.store.tiles import Tile


def add_detail(store: Store, lacking: list[Holding], pool: Executor, progress: Progress) -> int:
    """Analyse these pictures in tiles and store them. Returns how many pictures got tiles."""
    done = []

    def put(made: tuple[int, list[Tile]]) -> None:
        if made[1]:
            store.tiles.put(*made)
            done.append(made[0])

    made = in_order(pool, _tiles, lacking, 2 * cores())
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
            tiles.append(Tile(x0, y0, x1, y1, pack(extract(part)), packed_plate(part)))
    return held.picture, tiles if held.presence() == "present" else []
