"""Which pictures are analysed closely: the large ones, in the folders that have --detail."""

import os
from itertools import product

from graphs.tiling import MOST_ZOOM, detail_zoom
from index.decoding.formats import suffix_of
from index.errors import InputError
from index.paths import is_inside
from index.store.holdings import Holding
from index.store.selection import Condition, inside_of
from index.store.store import Store


def choose_detail(store: Store, roots: list[bytes], detail: bool) -> None:
    """Turn --detail on or off for these roots. Off deletes the tiles that no other folder wants."""
    with store.transaction():
        if detail:
            store.detailed.add(roots)
            return
        for root in roots:
            store.detailed.remove_under(root)
        for root, outer in product(roots, store.detailed.all()):
            if is_inside(root, outer):
                raise InputError(
                    f"{os.fsdecode(root)} is in {os.fsdecode(outer)}, which has --detail. "
                    "Turn it off there."
                )
        wanted = store.holdings.pictures(Condition.any_of(map(inside_of, store.detailed.all())))
        store.tiles.drop(list({picture for _, picture in store.tiles.owners()}.difference(wanted)))


def zoom_of(held: Holding) -> float | None:
    """The zoom at which a picture is cut into tiles, or None if it gets none.

    A PDF gets the most: its pixels are points, and it has far more detail than they say.
    """
    if held.state != "indexed":
        return None
    return MOST_ZOOM if suffix_of(held.path) == ".pdf" else detail_zoom(held.width, held.height)


def without_detail(store: Store) -> list[Holding]:
    """One unchanged file for each large picture that should have tiles and has none."""
    lacking = {
        held.picture: held
        for folder in store.detailed.all()
        for held in store.holdings.without_tiles(folder)
        if zoom_of(held) and held.presence() == "present"
    }
    return list(lacking.values())
