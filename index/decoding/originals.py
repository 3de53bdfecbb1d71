"""A file in full, as it must be seen before it is called a duplicate."""

import math
from functools import partial

import cv2
import numpy as np
from PIL import Image

from graphs.matching.sameness import Frame, content_gap
from index.decoding.colour import has_own_colours
from index.decoding.documents import opened
from index.decoding.reading import seconds_for
from index.facts import FINGERPRINT_SIDE, Facts
from index.isolation import isolated


def read_facts(path: str) -> Facts:
    return isolated(partial(_facts, path), seconds_for(path))


def frames_gap(kept: str, ours: Facts, spare: str, theirs: Facts) -> float:
    """As `content_gap`, summed over the frames of two files that have as many."""
    seconds = seconds_for(kept) + seconds_for(spare) + 5 * ours.frames
    return isolated(partial(_gap, kept, ours, spare, theirs), seconds)


def _facts(path: str) -> Facts:
    with opened(path) as document:
        frames = document.frames()
        if not frames:
            return Facts(0, 0, False, False, 0, bytes(FINGERPRINT_SIDE**2))
        loss, raster = document.loss(), document.raster(0, lambda _: 1)
        grey = Image.fromarray(raster.whole()).convert("RGBA").convert("RGBa")
        small = np.asarray(grey.resize((FINGERPRINT_SIDE,) * 2, Image.Resampling.HAMMING))
        return Facts(
            0 if raster.measured else frames,
            loss,
            raster.deep,
            has_own_colours(raster.mode, raster.profile),
            document.metadata(),
            cv2.cvtColor(small, cv2.COLOR_RGBA2GRAY).tobytes(),
        )


def _gap(kept: str, ours: Facts, spare: str, theirs: Facts) -> float:
    total = 0.0
    with opened(kept) as larger, opened(spare) as smaller:
        for frame in range(max(larger.frames(), smaller.frames())):
            large, small = (
                Frame(document.raster(frame, lambda _: 1).whole(), facts.loss, facts.profiled)
                for document, facts in ((larger, ours), (smaller, theirs))
            )
            total += content_gap(large, small)
            if total == math.inf:
                break
    return total
