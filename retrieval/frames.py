"""The frames with which a whole video is searched for."""

import math
import os
from contextlib import suppress
from functools import partial

import numpy as np

from index.decoding.pixels import Picture
from index.decoding.reading import read_picture
from index.decoding.stretches import SECONDS, read_stretch
from index.errors import PictureError
from index.isolation import isolated
from index.moments import page_at, stretch_starts
from index.parallel import in_order, threads

MOST_FRAMES = 100  # each is a search of its own
FEWEST_FRAMES = 8  # a still view is looked at several times, to tell a faint match from chance


def frames_of(source: str | os.PathLike[str] | bytes, duration: float) -> list[Picture]:
    """Those that would be stored. Of a long video, those that last longest, from all over it."""
    file = source if isinstance(source, bytes) else os.path.abspath(os.path.expanduser(source))
    starts = stretch_starts(duration)
    chosen = np.linspace(0, len(starts) - 1, min(len(starts), MOST_FRAMES)).astype(int).tolist()

    def longest(place: int) -> list[Picture]:
        stills, _ = isolated(partial(read_stretch, file, starts[place]), SECONDS)
        stills.sort(key=lambda still: still.span[0] - still.span[1])
        return [still.picture for still in stills[: math.floor(MOST_FRAMES / len(chosen))]]

    def at(time: float) -> Picture | None:
        with suppress(PictureError):
            return read_picture(file, page=page_at(time))
        return None

    with threads() as pool:
        frames = [frame for some in in_order(pool, longest, chosen) for frame in some]
        more = np.linspace(0, duration, max(FEWEST_FRAMES - len(frames), 0) + 2)[1:-1].tolist()
        frames += filter(None, in_order(pool, at, more if duration > 1 else []))
    if not frames:
        raise PictureError("none of its frames can be decoded")
    return frames
