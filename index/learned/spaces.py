"""From a query's embedding to the direction in which the pictures that it asks for lie.

Left as it is, a doodle's embedding finds other line art. `fitting/spaces.py` fits the maps.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from graphs.arrays import Floats, unit_rows
from graphs.fitted import FOLDER

# How far a picture lies from the mean photo towards the mean drawing. Logos and the like lie
# between these two, and are mapped partly as each.
GRAPHIC = (0.1, 0.3)


class Space(NamedTuple):
    photos: Floats  # the mean photo
    drawings: Floats  # the mean drawing
    from_photo: Floats  # (dimensions, dimensions): damps the directions in which all photos vary
    from_drawing: Floats  # ... and those of style, and adds what the drawing would be called

    def probe(self, embedding: Floats, centre: Floats, drawn: bool) -> Floats:
        """The unit vector to search with. `centre` is the mean of the searched pictures."""
        axis = self.drawings - self.photos
        along = (embedding - self.photos) @ axis / (axis @ axis)
        share = 1.0 if drawn else float(np.interp(along, GRAPHIC, (0, 1)))
        return unit_rows(
            share * unit_rows((embedding - self.drawings) @ self.from_drawing)
            + (1 - share) * unit_rows((embedding - centre) @ self.from_photo)
        )


def probe_of(model: str, embedding: Floats, centre: Floats, drawn: bool) -> Floats:
    """The unit vector to search with. An embedding that has no fitted map is only centred."""
    space = _space(model)
    if space is None or len(space.photos) != len(embedding):
        return unit_rows(embedding - centre)
    return space.probe(embedding, centre, drawn)


@cache
def _space(model: str) -> Space | None:
    if not (path := FOLDER / f"{model}.npz").exists():
        return None
    with np.load(path) as arrays:
        return Space(*(arrays[name].astype(np.float32) for name in Space._fields))
