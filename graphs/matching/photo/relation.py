"""How two matched pictures are related: as edits of one picture, or as views of one scene."""

import cv2
import numpy as np

from graphs.arrays import Bytes, Floats, unit_rows
from graphs.geometry import corners, linear_map, transformed
from graphs.matching.photo.registration import Registration, found_share
from graphs.plate import Plate
from graphs.scene import SceneGraph

MINIATURE_SIDE = 12
OUTLINE_SIDE = 6  # cosine components along each side
MINIATURE_GRAIN = 3.0  # grey levels: a miniature with less contrast is not stretched to full
BRIGHTNESS_WEIGHT = 0.25  # of a difference from black to white, against one in pattern

SAME_PALETTE = 0.9  # likeness of two palettes
ARTWORK_AGREEMENT = 0.95  # share of the cells that must agree, for artwork in other colours
WHOLE = 0.8  # share of one picture that the other must show, for an edit
EDIT_AGREEMENT = 0.6  # share of the cells that must agree in place
FLAT_AGREEMENT = 0.8  # ... and of artwork, where two forms may share just their ruling
LEAST_CELLS = 4
SAME_FRAME = 0.02  # of a side, by which a twin's corners may be off
TWIN_SIDE = 32  # pixels at which twins are compared,
TWIN_DIFFERENCE = 7.0  # ... and the grey levels by which they may differ, as a root mean square
INSET = 0.6  # share of one picture that the other shows, under which it may be a part of it
DISTANT = 0.3  # ... and under which another view is of so small a part
SEAM_GAP = 1.0  # pixels of a plate on each side of a border
SEAM_STEP = 2.2  # times the steps beside it, from which a border was pasted

_WAVES = cv2.dct(np.eye(MINIATURE_SIDE, dtype=np.float32), flags=cv2.DCT_ROWS)[:, :OUTLINE_SIDE]
_COSINES = np.kron(_WAVES, _WAVES)


def miniature(plate: Plate) -> Bytes:
    return np.asarray(cv2.resize(plate.grey, (MINIATURE_SIDE,) * 2, interpolation=cv2.INTER_AREA))


def miniature_vectors(miniatures: Bytes) -> Floats:
    """Vectors of (n, side, side) miniatures, which are close where pictures show the same frame."""
    values = miniatures.reshape(len(miniatures), MINIATURE_SIDE**2).astype(np.float32)
    means = values.mean(axis=1, keepdims=True)
    spread = MINIATURE_SIDE * np.hypot(
        values.std(axis=1, keepdims=True), np.float32(MINIATURE_GRAIN)
    )
    return np.hstack([(values - means) / spread, means * np.float32(BRIGHTNESS_WEIGHT / 255)])


def miniature_outlines(miniatures: Bytes) -> Floats:
    """Short vectors that no symmetry changes, and that are no farther apart than the full ones.

    They hold the sizes of the coarsest cosine components, each pair across the diagonal in order.
    """
    vectors = miniature_vectors(miniatures)
    sizes = np.abs(vectors[:, :-1] @ _COSINES).reshape(-1, OUTLINE_SIDE, OUTLINE_SIDE)
    across, upper = sizes.swapaxes(1, 2), np.tri(OUTLINE_SIDE, dtype=bool)
    ordered = np.where(upper, np.maximum(sizes, across), np.minimum(sizes, across))
    return np.hstack([ordered.reshape(len(vectors), OUTLINE_SIDE**2)[:, 1:], vectors[:, -1:]])


def turned_miniatures(small: Bytes) -> Bytes:
    """(8, side, side): a miniature under each turn and mirroring, in the order of `frame_map`."""
    return np.array(
        [np.rot90(side, -turns) for side in (small, small[:, ::-1]) for turns in range(4)]
    )


def frame_map(symmetry: int, size: tuple[int, int], other: tuple[int, int]) -> Floats:
    """(2, 3): the map that mirrors, turns and stretches one frame onto another."""
    turn = np.rint(linear_map(-1 if symmetry >= 4 else 1, 1, symmetry % 4 * np.pi / 2))
    linear = turn * np.array(other)[:, None] / size
    shift = np.subtract(other, 1) / 2 - linear @ np.subtract(size, 1) / 2
    return np.column_stack([linear, shift]).astype(np.float32)


def shown_shares(one: SceneGraph, other: SceneGraph, transform: Floats) -> tuple[float, float]:
    """The share of each picture's frame that the other picture shows."""
    ours, theirs = transformed(corners(one.frame), transform), corners(other.frame)
    common, _ = cv2.intersectConvexConvex(ours, theirs)
    return common / max(cv2.contourArea(ours), 1), common / cv2.contourArea(theirs)


def may_be_other_artwork(
    plate: Plate, one: SceneGraph, other: SceneGraph, transform: Floats
) -> bool:
    """Whether the pictures are flat artwork in much the same frame but in different colours.

    Icons of one set share a frame and a style, so in other colours only the same strokes count.
    """
    colours = float((one.appearance.palette / 255) @ (other.appearance.palette / 255))
    return (
        colours < SAME_PALETTE
        and plate.is_flat
        and min(shown_shares(one, other, transform)) > INSET
    )


def is_edit(plate: Plate, one: SceneGraph, other: SceneGraph, seen: Registration) -> bool:
    """Whether one flat map lays the detail of one picture, or of nearly all of it, on the other."""
    least = FLAT_AGREEMENT if plate.is_flat else EDIT_AGREEMENT
    if may_be_other_artwork(plate, one, other, seen.transform):
        least = ARTWORK_AGREEMENT
    whole = max(shown_shares(one, other, seen.transform)) >= WHOLE
    return whole and len(seen.in_place) >= LEAST_CELLS and found_share(seen.in_place) >= least


def is_same_frame(one: SceneGraph, other: SceneGraph, transform: Floats) -> bool:
    """Whether the map takes each corner to the same corner, and stretches nothing."""
    gaps = np.abs(transformed(corners(one.frame), transform) - corners(other.frame)) / other.size
    stretch = one.size[0] * other.size[1] / (one.size[1] * other.size[0])
    return bool(gaps.max() <= SAME_FRAME and abs(np.log(stretch)) <= 2 * SAME_FRAME)


def look_alike(one: Plate, other: Plate) -> bool:
    """Whether two pictures are the same at a glance, even with no detail to match."""
    ours, theirs = (
        cv2.resize(plate.grey, (TWIN_SIDE,) * 2, interpolation=cv2.INTER_AREA)
        for plate in (one, other)
    )
    return bool(np.sqrt(np.square(ours.astype(np.float32) - theirs).mean()) <= TWIN_DIFFERENCE)


def has_seam(plate: Plate, part: Floats) -> bool:
    """Whether a picture breaks along the sides of the part that has these (4, 2) corners."""
    tips = transformed(part, plate.inward)
    along = np.roll(tips, -1, axis=0) - tips
    normals = unit_rows(along[:, ::-1] * np.array([1, -1], np.float32))
    points = tips[:, None] + np.linspace(0.05, 0.95, 40)[:, None] * along[:, None]
    offsets = SEAM_GAP * np.array([-3, -1, 1, 3])
    places = (points + offsets[:, None, None, None] * normals[:, None]).astype(np.float32)
    inside = ((places >= 0) & (places <= np.subtract(plate.grey.shape[::-1], 1))).all(axis=(0, 3))
    if not inside.any():
        return False
    greys = cv2.remap(plate.grey, np.ascontiguousarray(places[:, inside]), None, cv2.INTER_LINEAR)
    before, across, after = np.median(np.abs(np.diff(greys.astype(np.float32), axis=0)), axis=1)
    # A gutter ends just past the border, so only the smoother side tells what is usual.
    return bool(across > SEAM_STEP * (min(before, after) + 1))
