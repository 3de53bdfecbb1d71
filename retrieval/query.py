"""Reading a query, telling a drawing from a photo, and preparing it for its matcher."""

import os
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Literal

import cv2
import numpy as np

from graphs.arrays import Floats
from graphs.geometry import bounds, corners, transformed
from graphs.matching.photo.query import PhotoQuery
from graphs.regions.detect import find_regions
from graphs.scene import SceneGraph
from graphs.sketch.ink import ink_bounds
from graphs.sketch.outline import Outline, make_outline
from graphs.sketch.recognition import is_drawing
from graphs.sketch.sheet import bare_sheet
from graphs.sketch.strokes import find_strokes, object_outline
from graphs.working import resized, to_original, working_size
from index.decoding.pixels import Box, Picture, Source, label_of, read_picture
from index.errors import InputError, PictureError
from index.paths import canonical
from index.store.store import StoredPicture
from retrieval.options import Options, Strokes

QuerySource = Source | StoredPicture | Strokes | Sequence[Sequence[Sequence[float]]]

MOST_STROKE_POINTS = 200_000
BLANK = "it is blank, or only a dot. Draw an outline"
SMALL_DRAWING = 0.6  # of the frame: a smaller drawing is read again, closer
CONTEXT = 0.15  # of a box's sides: the surroundings from which an object is cut out


@dataclass(frozen=True, slots=True)
class Query:
    label: str  # the path as given, or what kind of thing it was
    picture: Picture
    options: Options
    file: bytes | None = None  # its real path: a query file is never its own hit
    outline: Outline | None = None  # in shape mode
    drawn: bool = False  # it is a picture of a drawing, which may have copies
    stored: SceneGraph | None = None  # stands in for the pixels of a picture that has no file

    @property
    def mode(self) -> Literal["scene", "shape"]:
        return "scene" if self.outline is None else "shape"

    @property
    def outward(self) -> Floats:
        """(3, 3): from its working pixels to those of its original."""
        return _outward(self.picture)

    def photo(self, pool: Executor) -> PhotoQuery:
        if self.stored:
            return PhotoQuery.from_graph(self.stored)
        regions = pool.submit(find_regions, self.picture.rgb)
        return PhotoQuery.from_pixels(
            self.picture.rgb, regions.result, self.options.mirror, self.options.box is not None
        )


def prepare(source: QuerySource, options: Options, page: int | None = None) -> Query:
    """Raises PictureError, naming the query, where it cannot be searched with."""
    if isinstance(source, StoredPicture):
        return _stored_query(source, options)
    label = "<strokes>" if isinstance(source, Strokes | list | tuple) else label_of(source)
    try:
        if isinstance(source, Strokes | list | tuple):
            picture = render_strokes(source.lines if isinstance(source, Strokes) else source)
            return _shape_query(label, picture, find_strokes(picture.rgb), options, None)
        return _picture_query(label, source, options, page)  # type: ignore[arg-type]
    except PictureError as error:
        raise PictureError(f"Cannot search with {label}: {error}.") from error


def _stored_query(stored: StoredPicture, options: Options) -> Query:
    """The stored graph stands in for a file that is offline, changed, or never existed."""
    held = stored.held
    if held.presence() == "present":
        return prepare(os.fsdecode(held.path), options, held.page)
    small = stored.thumbnail()
    if options.box or options.mode == "shape" or options.method == "contours" or not small:
        raise InputError(
            "This picture's file cannot be read, so only the whole of it can be searched for."
        )
    graph = stored.graph()
    shown = Picture(resized(read_picture(small).rgb, graph.size), stored.size, (0, 0, *stored.size))
    return Query(os.fsdecode(held.path), shown, options, held.path, stored=graph)


def _picture_query(label: str, source: Source, options: Options, page: int | None) -> Query:
    file = canonical(source) if isinstance(source, str | os.PathLike) else None
    box = None if options.box is None else _as_box(options.box)
    picture = read_picture(source, box, page)
    if options.mode != "scene" and options.method != "regions":
        if (sheet := bare_sheet(picture.rgb)) is not None:
            return _shape_query(label, picture, find_strokes(sheet), options, file)
        if is_drawing(picture.rgb):
            picture = _closer(source, picture)
            return replace(
                _shape_query(label, picture, find_strokes(picture.rgb), options, file), drawn=True
            )
        if options.mode == "shape" or options.method == "contours":
            wider = read_picture(source, _grown(picture.box, CONTEXT, picture.size), page)
            into = np.linalg.inv(_outward(wider))
            inner = bounds(transformed(corners(np.array(picture.box)), into))
            return _shape_query(label, wider, object_outline(wider.rgb, inner), options, file)
    if np.ptp(picture.rgb.reshape(-1, 3)[::7], axis=0).max() < 2:
        raise PictureError("it is blank")
    return Query(label, picture, options, file)


def _shape_query(
    label: str, picture: Picture, strokes: list[Floats], options: Options, file: bytes | None
) -> Query:
    outline = make_outline(strokes)
    if outline is None:
        raise PictureError(BLANK)
    if options.method == "regions":
        return Query(label, picture, options, file)
    return Query(label, picture, options, file, outline)


def _closer(source: Source, picture: Picture) -> Picture:
    """A drawing that is small on its sheet, read again from just that part."""
    ink = ink_bounds(picture.rgb)
    if ink is None or (ink[2:] - ink[:2]).max() > SMALL_DRAWING * max(picture.rgb.shape):
        return picture
    box = bounds(transformed(corners(ink), _outward(picture)))
    if (box[2:] - box[:2]).max() < 24:
        return picture
    return read_picture(source, _grown(_as_box(box.tolist()), 0.2, picture.size), picture.page)


def _outward(picture: Picture) -> Floats:
    return to_original(picture.box, picture.rgb.shape[1::-1])


def _as_box(box: Sequence[float]) -> Box:
    return float(box[0]), float(box[1]), float(box[2]), float(box[3])


def _grown(box: Box, share: float, size: tuple[int, int]) -> Box:
    margin = max(share * ((box[2] - box[0]) * (box[3] - box[1])) ** 0.5, 4)
    return (
        max(box[0] - margin, 0),
        max(box[1] - margin, 0),
        min(box[2] + margin, size[0]),
        min(box[3] + margin, size[1]),
    )


def render_strokes(lines: Sequence[Sequence[Sequence[float]]]) -> Picture:
    """Strokes as a picture of just the part of their plane that they cover."""
    try:
        strokes = [np.array(line, np.float64) for line in lines if len(line)]
    except (TypeError, ValueError):
        strokes = [np.zeros(1)]
    if any(stroke.shape[1:] != (2,) or not (np.abs(stroke) < 1e9).all() for stroke in strokes):
        raise PictureError("each stroke must be a list of (x, y) points with finite numbers")
    if sum(map(len, strokes)) > MOST_STROKE_POINTS:
        raise PictureError(f"it has more than {MOST_STROKE_POINTS:,} points")
    points = np.concatenate([*strokes] or [np.zeros((1, 2))])
    span = np.ptp(points, axis=0).max()
    if span <= 1e-4 * np.abs(points).max():  # or too small, so far out, for float32 to place
        raise PictureError(BLANK)
    margin = 0.08 * span
    low, high = points.min(axis=0) - margin, points.max(axis=0) + margin
    size = working_size(*np.ceil(1000 * (high - low) / (high - low).max()).astype(int).tolist())
    sheet = np.full((size[1], size[0], 3), 255, np.uint8)
    placed = [
        np.rint(16 * ((stroke - low) / (high - low) * size - 0.5)).astype(np.int32)
        for stroke in strokes
    ]
    cv2.polylines(sheet, placed, False, (0, 0, 0), 3, cv2.LINE_AA, shift=4)
    return Picture(sheet, (int(np.ceil(high[0])), int(np.ceil(high[1]))), _as_box([*low, *high]))
