"""Reading a query, telling a drawing from a photo, and preparing it for its matcher."""

import os
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import cv2
import numpy as np

from graphs.arrays import Floats
from graphs.frame import working_size
from graphs.geometry import box_under, inverse
from graphs.matching.photo.query import PhotoQuery
from graphs.matching.photo.registration import Plate
from graphs.regions.detect import find_regions
from graphs.scene import SceneGraph
from graphs.sketch.ink import ink_bounds
from graphs.sketch.outline import Outline, make_outline
from graphs.sketch.recognition import is_drawing, is_line_art
from graphs.sketch.sheet import bare_sheet
from graphs.sketch.strokes import find_strokes, object_outline
from graphs.working import resized, to_original
from index.decoding.pixels import Box, Picture
from index.decoding.reading import Source, label_of, read_picture, spoken
from index.errors import InputError, PictureError
from index.paths import canonical
from index.store.store import StoredPicture
from retrieval.options import Options, Strokes

if TYPE_CHECKING:  # most processes search with a photo or with a drawing, and not with both
    from graphs.matching.shape.match import ShapeQuery

QuerySource = Source | StoredPicture | Strokes | Sequence[Sequence[Sequence[float]]] | None

MOST_STROKE_POINTS = 200_000
LEAST_SPAN = 1e-15  # of strokes, in their own unit
BLANK = "it is blank, or only a dot. Draw an outline"
UNCLEAR_NOTE = "It may be a photo, so it was searched as one too."
SMALL_DRAWING = 0.6  # of the frame: a smaller drawing is read again, closer
UNDECODED = 128  # the grey that a JPEG has past the point where its file was cut off
LEAST_ROWS = 16  # of those, and of the rest, for them to be left out
CONTEXT = 0.15  # of a box's sides: the surroundings from which an object is cut out
NO_PICTURE = Picture(np.zeros((1, 1, 3), np.uint8), (4, 3), (0, 0, 4, 3))  # of words alone


@dataclass(frozen=True, slots=True)
class Query:
    label: str  # the path as given, or what kind of thing it was
    picture: Picture
    options: Options
    file: bytes | None = None  # its real path: a query file is never its own hit
    outline: Outline | None = None  # in shape mode
    as_photo: "Query | None" = None  # where pixels were taken for a drawing: the other reading
    unclear: bool = False  # ... and whether that one may well be right
    stored: SceneGraph | None = None  # stands in for the pixels of a picture that has no file

    @property
    def mode(self) -> Literal["scene", "shape", "words"]:
        if self.picture is NO_PICTURE:
            return "words"
        return "scene" if self.outline is None else "shape"

    @property
    def outward(self) -> Floats:
        """(3, 3): from its working pixels to those of its original."""
        return _outward(self.picture)

    def shape(self) -> "ShapeQuery":
        from graphs.matching.shape.match import ShapeQuery

        assert self.outline
        sheet = box_under(np.array((self.as_photo or self).picture.box), inverse(self.outward))
        return ShapeQuery(self.outline, self.options.mirror, self.options.any_rotation, sheet)

    def notes(self) -> list[str]:
        """How it was read, where there was a choice."""
        page, pages = self.picture.page, self.picture.pages
        paged = f"It has {pages:,} pages, and page {page} was used. --page chooses another."
        return [paged] * (pages > 1) + [UNCLEAR_NOTE] * self.unclear

    def photo(self, pool: Executor) -> PhotoQuery:
        if self.stored:
            plate = Plate.of(self.picture.rgb)
            return PhotoQuery.from_graph(self.stored, plate, self.options.mirror)
        regions = pool.submit(find_regions, self.picture.rgb)
        return PhotoQuery.from_pixels(
            self.picture.rgb, regions.result, self.options.mirror, self.options.box is not None
        )


def prepare(source: QuerySource, options: Options, page: int | None = None) -> Query:
    """Raises PictureError, naming the query, where it cannot be searched with."""
    if source is None:
        if options.words is None:
            raise InputError("Give a photo, a drawing or words to search with.")
        return Query(options.words, NO_PICTURE, options)
    if isinstance(source, StoredPicture):
        return _stored_query(source, options)
    label = "<strokes>" if isinstance(source, Strokes | list | tuple) else label_of(source)
    try:
        if isinstance(source, Strokes | list | tuple):
            picture = render_strokes(source.lines if isinstance(source, Strokes) else source)
            return _shape_query(label, picture, find_strokes(picture.rgb), options, None)
        return _picture_query(label, source, options, page or options.page)  # type: ignore[arg-type]
    except PictureError as error:
        raise PictureError(f"Cannot search with {spoken(label)}: {error}.") from error


def _stored_query(stored: StoredPicture, options: Options) -> Query:
    """The stored graph stands in for a file that is offline, changed, or never existed."""
    held = stored.held
    if held.status() == "present":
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
    picture = _decoded_part(source, read_picture(source, box, page))
    photo = Query(label, picture, options, file)
    if options.mode == "scene" or options.method == "regions":
        return photo
    insisted = options.mode == "shape" or options.method == "contours"
    sheet = bare_sheet(picture.rgb)
    if sheet is None and not is_drawing(picture.rgb):
        return _cut_out(source, photo) if insisted else photo
    drawn = picture if sheet is not None else _closer(source, picture)
    outline = make_outline(find_strokes(drawn.rgb if sheet is None else sheet))
    if outline is None:
        if insisted:
            raise PictureError(BLANK)
        return photo
    unclear = not insisted and (sheet is not None or not is_line_art(drawn.rgb))
    return Query(label, drawn, options, file, outline, photo, unclear)


def _decoded_part(source: Source, picture: Picture) -> Picture:
    """Without the grey rows that end a truncated JPEG, which are no part of what it shows."""
    shown = np.flatnonzero((picture.rgb[:, ::8] != UNDECODED).any(axis=(1, 2)))
    (x0, y0, x1, y1), rows = picture.box, len(picture.rgb)
    if not picture.damage or not len(shown) or not LEAST_ROWS < shown[-1] < rows - LEAST_ROWS:
        return picture
    bottom = y0 + (y1 - y0) * shown[-1] / rows
    return (
        read_picture(source, (x0, y0, x1, bottom), picture.page)
        if bottom - y0 > LEAST_ROWS
        else picture
    )


def _cut_out(source: Source, photo: Query) -> Query:
    """The outline of the object that a photo, or a box of one, shows."""
    picture = photo.picture
    wider = read_picture(source, _grown(picture.box, CONTEXT, picture.size), picture.page)
    inner = box_under(np.array(picture.box), np.linalg.inv(_outward(wider)))
    return _shape_query(
        photo.label, wider, object_outline(wider.rgb, inner), photo.options, photo.file
    )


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
    box = box_under(ink, _outward(picture))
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
    if span <= max(1e-4 * np.abs(points).max(), LEAST_SPAN):  # too small for float32 to place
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
