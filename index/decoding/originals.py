"""Reading whole files at full size, to decide whether one contains all that another does."""

import io
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
from PIL import Image, ImageOps

from graphs.arrays import Bytes
from graphs.copies.compression import Frame, likely_steps
from graphs.copies.content import copy_gap
from graphs.copies.tiles import UNIT
from index.decoding.colour import is_srgb
from index.decoding.document import Document
from index.decoding.documents import opened
from index.decoding.exif import capture_of
from index.decoding.parts import part
from index.decoding.parts.part import Part
from index.decoding.raster import Raster
from index.decoding.reading import seconds_for
from index.facts import FINGERPRINT_SIDE, Facts, PartHashes
from index.isolation import isolated
from index.paths import digest_of

SECONDS_A_FRAME = 5
PREVIEW_SIDE = 16  # pixels at which a preview is compared with its picture,
PREVIEW_GAP = 6.0  # ... and the grey levels by which it may differ, as a root mean square
BARS = "black", "white"  # with which a preview is filled out to another shape
DAMAGE, INDICES = "damage", "a palette's indices"

Original = tuple[str, Facts]  # a file's path, and its facts


def read_facts(path: str, pages: int) -> Facts:
    return isolated(partial(_facts, path), seconds_for(path) + SECONDS_A_FRAME * pages)


def picture_gaps(one: Original, other: Original) -> tuple[float, float]:
    """`copy_gap` over all their frames: with the first as the source, and with the second."""
    seconds = seconds_for(one[0]) + seconds_for(other[0]) + SECONDS_A_FRAME * one[1].frames
    return isolated(partial(_gaps, one, other), seconds)


def _in_full(document: Document, frame: int) -> Raster:
    return document.raster(frame, lambda _: 1)


def _facts(path: str) -> Facts:
    with opened(path) as document:
        blank = bytes(FINGERPRINT_SIDE**2)
        if document.damage():
            return Facts(0, 0, _hashed([Part(DAMAGE, document.content)]), blank)
        (parts, lossy_bytes), frames = document.inventory(), document.frames()
        if not frames:
            return Facts(0, 0, _hashed(parts), blank)
        first = _in_full(document, 0)
        small = first.reduced((0, 0, *first.decoded), 4 * FINGERPRINT_SIDE)
        parts = [one for one in parts if not _repeats(one, first, small)]
        parts += _exact_values(first, 0)
        for page in range(1, document.pages):
            parts += _exact_values(_in_full(document, page), page)
        if taken := capture_of(document.exif).taken:
            parts.append(
                Part(part.TAKEN, taken.replace(microsecond=0, tzinfo=None).isoformat().encode())
            )
        fingerprint = _grey(Image.fromarray(first.upright(small)), FINGERPRINT_SIDE).tobytes()
        return Facts(frames, lossy_bytes, _hashed(parts), fingerprint)


def _hashed(parts: list[Part]) -> PartHashes:
    return frozenset(
        (one.name, digest_of(one.key.encode(), b"\0", one.value).hex()) for one in parts
    )


def _exact_values(raster: Raster, page: int) -> Iterator[Part]:
    """The stored sample values as a part, where 8-bit RGBA pixels would lose some of them."""
    if raster.values:
        values = np.squeeze(raster.values())
        values = np.ascontiguousarray(values, values.dtype.newbyteorder("<"))
        name = INDICES if raster.indexed else part.DEPTH
        yield Part(name, digest_of(values.data), f"{page} {values.dtype} {values.shape}")


def _grey(image: Image.Image, side: int) -> Bytes:
    shown = image.convert("RGBA").convert("RGBa").resize((side, side), Image.Resampling.HAMMING)
    return np.asarray(Image.merge("RGB", shown.split()[:3]).convert("L"))


def _repeats(one: Part, raster: Raster, small: Bytes) -> bool:
    """Whether a part adds nothing: an sRGB profile, or a preview of the picture, padded or not."""
    if one.name == part.PROFILE:
        return is_srgb(raster.mode, bytes(one.value))
    if one.name == part.PREVIEW:
        with suppress(OSError, ValueError):
            preview = Image.open(io.BytesIO(one.value), formats=["JPEG"])
            picture = Image.fromarray(small)
            barred = (ImageOps.pad(picture, preview.size, color=bars) for bars in BARS)
            return any(_gap(preview, shown) <= PREVIEW_GAP for shown in barred)
    return False


def _gap(one: Image.Image, other: Image.Image) -> float:
    gaps = _grey(one, PREVIEW_SIDE).astype(np.float32) - _grey(other, PREVIEW_SIDE)
    return float(np.sqrt(np.square(gaps).mean()))


def _gaps(one: Original, other: Original) -> tuple[float, float]:
    """`copy_gap` in both directions, summed over the frames.

    Values are compared as their colour profiles show them, and as stored if one file has none.
    """
    facts = one[1], other[1]
    profiles, depths = (
        [{held for held in file.parts if held[0] == name} for file in facts]
        for name in (part.PROFILE, part.DEPTH)
    )
    totals = np.zeros(2)
    with opened(one[0]) as first, opened(other[0]) as second:
        for number in range(facts[0].frames):
            rasters = _in_full(first, number), _in_full(second, number)
            ways = [True] if all(one.profile for one in rasters) else [False, True]
            for shown in ways if profiles[0] != profiles[1] else [False]:
                ours, theirs = map(
                    partial(_frame, shown), rasters, (first, second), facts, strict=True
                )
                exact = ours.is_lossless and theirs.is_lossless
                if exact and depths[0] != depths[1] and len(ours.pixels) == len(theirs.pixels):
                    return math.inf, math.inf
                gaps = copy_gap(ours, theirs), copy_gap(theirs, ours)
                if min(gaps) < math.inf:
                    break
            if (totals := totals + gaps).min() == math.inf:
                break
    return float(totals[0]), float(totals[1])


def _frame(shown: bool, raster: Raster, document: Document, facts: Facts) -> Frame:
    """A raster as an upright `Frame`. Turning moves a JPEG's grid and may transpose its steps."""
    pixels = (raster if shown else replace(raster, profile=None)).whole()
    pixels = pixels[..., :3] if pixels[..., 3:].min(initial=255) == 255 else pixels
    if (steps := document.steps()) is None:
        return Frame(pixels, likely_steps(pixels, facts.lossy_bytes / facts.frames))
    swap, flip_x, flip_y = raster.turn
    grid = (-len(pixels) % UNIT if flip_y else 0, -pixels.shape[1] % UNIT if flip_x else 0)
    return Frame(pixels, (steps.swapaxes(1, 2) if swap else steps).reshape(2, -1), True, grid)
