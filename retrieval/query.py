"""Preparing a query: decoding the user's input, and deciding to read it as a drawing or a photo."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from graphs.arrays import Floats
from graphs.frame import working_size
from graphs.geometry import box_under, inverse
from graphs.sketch.ink import ink_bounds
from graphs.sketch.outline import Outline, make_outline
from graphs.sketch.recognition import is_drawing, is_line_art
from graphs.sketch.sheet import bare_sheet
from graphs.sketch.strokes import find_strokes, object_outline
from graphs.working import resized
from index.decoding.pixels import Box, Picture
from index.decoding.reading import Source, display_name, label_of, read_picture
from index.errors import InputError, PictureError
from index.paths import canonical
from index.store.store import StoredPicture
from retrieval.frames import frames_of
from retrieval.options import Options, Strokes, listed
from retrieval.parts import Found, Part, part_of
from retrieval.phrases import normalised, phrases_of
from retrieval.readings import (
    Copy,
    Drawing,
    Example,
    Footage,
    PaperContours,
    PaperRegions,
    Photo,
    ReadAs,
    Reading,
    Words,
    outward,
)

Lines = Sequence[Sequence[Sequence[float]]]
QuerySource = Source | StoredPicture | Strokes | Lines | Part | Found | None
Lookup = Callable[[str, int | None], StoredPicture | None]  # a picture by its name and page

MOST_STROKE_POINTS = 200_000
LEAST_SPAN = 1e-15  # the smallest extent of a drawing's strokes, in their own unit
BLANK = "it is blank, or only a dot. Draw an outline"
UNCLEAR_NOTE = "It may be a photo, so it was searched as one too."
PAGES_NOTE = "It has {:,} pages, and page {} was used. --page chooses another."
FIRST_FRAME_NOTE = "Its first frame was used. #t=SECONDS after its name chooses another."
NEGATED_NOTE = (
    "Pictures that show {} are ranked lower. Put words in double quotes to keep them whole."
)
MOST_UNWANTED = 20
SMALL_DRAWING = 0.6  # of the frame: a smaller drawing is cropped and decoded again
UNDECODED = 128  # the grey that a JPEG has past the point where its file was cut off
LEAST_ROWS = 16  # grey rows are cut off only if both they and the decoded rows are more
CONTEXT = 0.15  # of a box's sides: the surroundings from which an object is cut out


@dataclass(frozen=True, slots=True)
class Query:
    label: str  # the path as given, or what kind of thing it was
    readings: list[Reading]  # any words, then each picture's readings with the likeliest first
    options: Options

    @property
    def examples(self) -> list[Example]:
        """The likeliest reading of each picture: the query's own, the likes, then the unlikes."""
        pictures = (one for one in self.readings if isinstance(one, Example))
        return [one for one in pictures if not (isinstance(one, Photo) and one.fallback)]

    @property
    def example(self) -> Example | None:
        """The first picture that is looked for. None for words alone."""
        return next((one for one in self.examples if not one.against), None)

    @property
    def mode(self) -> ReadAs:
        return (self.example or self.readings[0]).mode

    def notes(self) -> list[str]:
        """Notes for the user on how the pictures were read, where there was a choice."""
        notes = []
        for example in self.examples:
            about = f"{display_name(example.label)}: " if self.examples[1:] else ""
            if (picture := example.picture).pages > 1:
                notes.append(about + PAGES_NOTE.format(picture.pages, picture.page))
            if picture.capture.duration:
                notes.append(about + FIRST_FRAME_NOTE)
            if isinstance(example, Drawing) and example.unclear:
                notes.append(about + UNCLEAR_NOTE)
        if negated := phrases_of(self.options.words or "").negated:
            notes.append(NEGATED_NOTE.format(" or ".join(f'"{text}"' for text in negated)))
        return notes


def prepare(source: QuerySource, options: Options, stored: Lookup = lambda *_: None) -> Query:
    """Turn the user's input into a query. Raises PictureError, naming it, if it is unusable.

    `stored` gives the picture that a name stands for, where no file has that name.
    """
    options.check_query(has_picture=source is not None)
    own = [] if source is None else _example(source, options, stored)
    plain = replace(options, box=None, page=None, mode="auto" if own else options.mode)
    likes = [one for like in listed(options.like) for one in _example(like, plain, stored)]
    unlikes = [
        replace(one, against=True)
        for unlike in listed(options.unlike)
        for one in _example(unlike, plain, stored)
    ]
    words = _words(options, bool(own or likes))
    label = own[0].label if own else options.words or likes[0].label
    return Query(label, [*words, *own, *likes, *unlikes], options)


def _words(options: Options, has_picture: bool) -> list[Words]:
    """What is wanted, and then each thing that is not."""
    phrases = phrases_of(options.words or "")
    unwanted = [*phrases.unwanted, *map(normalised, listed(options.without))]
    if not (phrases.wanted or has_picture):
        raise InputError("The words say only what is not wanted. Add what is.")
    if len(unwanted) > MOST_UNWANTED:
        raise InputError(f"Give at most {MOST_UNWANTED} things that are not wanted.")
    wanted = [Words(phrases.wanted)] if phrases.wanted else []
    return wanted + [Words(text, against=True) for text in unwanted]


def _example(source: QuerySource, options: Options, stored: Lookup) -> list[Example]:
    """One picture's readings, each with its label and its file."""
    part = part_of(source, lambda name: stored(name, None))
    if part.box is not None and options.box is not None:
        raise InputError("Give the box once: either in the picture's name, or as an option.")
    box = options.box if part.box is None else part.box
    options, whole, page = replace(options, box=box), part.whole, part.page or options.page
    if isinstance(whole, str | os.PathLike) and not os.path.lexists(os.path.expanduser(whole)):
        whole = stored(os.fsdecode(whole), page) or whole
    if isinstance(whole, StoredPicture) and whole.held.has_its_content():
        page, whole = whole.held.page, os.fsdecode(whole.held.path)
    file: bytes | None
    if isinstance(whole, StoredPicture):
        label, file = os.fsdecode(whole.held.path), whole.held.path
    else:
        label = "<strokes>" if isinstance(whole, Strokes | list | tuple) else label_of(whole)
        file = canonical(whole) if isinstance(whole, str | os.PathLike) else None
    try:
        readings = _readings(whole, page, options)
    except PictureError as error:
        raise PictureError(f"Cannot search with {display_name(label)}: {error}.") from error
    return [replace(one, label=label + part.suffix, file=file) for one in readings]


def _readings(
    whole: Source | StoredPicture | Strokes | Lines, page: int | None, options: Options
) -> list[Example]:
    if isinstance(whole, StoredPicture):
        return [_stored(whole, options)]
    if isinstance(whole, Strokes | list | tuple):
        picture = render_strokes(whole.lines if isinstance(whole, Strokes) else whole)
        return [_outlined(picture, find_strokes(picture.rgb), options)]
    return _read(whole, page, options)  # type: ignore[arg-type]


def _photo(picture: Picture, options: Options) -> Photo:
    kind = PaperRegions if options.method == "regions" else Photo
    return kind(picture, options.box is not None)


def _drawing(picture: Picture, outline: Outline, sheet: Box, options: Options) -> Drawing:
    """The reading as a drawing. `sheet` is the box of its paper, in the original's pixels."""
    kind = PaperContours if options.method == "contours" else Drawing
    return kind(picture, outline, box_under(np.array(sheet), inverse(outward(picture))))


def _stored(stored: StoredPicture, options: Options) -> Photo:
    """A photo query from the stored graph, for a file that is offline, changed or never existed."""
    small = stored.thumbnail()
    if options.box or options.mode == "shape" or options.method == "contours" or not small:
        raise InputError(
            "This picture's file cannot be read, so only the whole of it can be searched for."
        )
    graph = stored.graph()
    rgb = resized(read_picture(small).rgb, graph.size)
    shown = Picture(rgb, stored.size, (0, 0, *stored.size), stored.held.page)
    embedding = stored.store.embeddings.of([stored.held.picture]).get(stored.held.picture)
    return replace(_photo(shown, options), graph=graph, embedding=embedding)


def _read(source: Source, page: int | None, options: Options) -> list[Example]:
    """A picture's readings. One taken for a drawing is searched as a photo too, in case it is."""
    box = None if options.box is None else _as_box(options.box)
    picture = read_picture(source, box, page)
    is_plain = not (box or page) and options.mode != "shape" and options.method == "best"
    if is_plain and picture.capture.duration and isinstance(source, str | os.PathLike | bytes):
        frames = frames_of(source, picture.capture.duration)
        return [Footage(frames[0], frames)]
    picture = _decoded_part(source, picture)
    photo = _photo(picture, options)
    if options.mode == "scene" or options.method == "regions":
        return [photo]
    must_be_drawing = options.mode == "shape" or options.method == "contours"
    sheet = bare_sheet(picture.rgb)
    if sheet is None and not is_drawing(picture.rgb):
        return [_cut_out(source, picture, options) if must_be_drawing else photo]
    drawn = picture if sheet is not None else _cropped_to_ink(source, picture)
    outline = make_outline(find_strokes(drawn.rgb if sheet is None else sheet))
    if outline is None:
        if must_be_drawing:
            raise PictureError(BLANK)
        return [photo]
    drawing = _drawing(drawn, outline, picture.box, options)
    if not must_be_drawing and (sheet is not None or not is_line_art(drawn.rgb)):
        return [replace(drawing, unclear=True), replace(photo, fallback=True)]
    drawing = replace(drawing, inked=True)
    if options.method != "best" or options.words is not None:
        return [drawing]
    return [drawing, Copy(picture, photo.boxed, fallback=True)]


def _decoded_part(source: Source, picture: Picture) -> Picture:
    """The picture without the grey rows that fill the end of a truncated JPEG."""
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


def _cut_out(source: Source, picture: Picture, options: Options) -> Example:
    """The outline of the object that a photo, or a box of one, shows."""
    wider = read_picture(source, _with_margin(picture.box, CONTEXT, picture.size), picture.page)
    inner = box_under(np.array(picture.box), np.linalg.inv(outward(wider)))
    return _outlined(wider, object_outline(wider.rgb, inner), options)


def _outlined(picture: Picture, strokes: list[Floats], options: Options) -> Example:
    outline = make_outline(strokes)
    if outline is None:
        raise PictureError(BLANK)
    if options.method == "regions":
        return _photo(picture, options)
    return _drawing(picture, outline, picture.box, options)


def _cropped_to_ink(source: Source, picture: Picture) -> Picture:
    """If a drawing is small on its sheet, decode just that part again, at a higher resolution."""
    ink = ink_bounds(picture.rgb)
    if ink is None or (ink[2:] - ink[:2]).max() > SMALL_DRAWING * max(picture.rgb.shape):
        return picture
    box = box_under(ink, outward(picture))
    if (box[2:] - box[:2]).max() < 24:
        return picture
    return read_picture(
        source, _with_margin(_as_box(box.tolist()), 0.2, picture.size), picture.page
    )


def _as_box(box: Sequence[float]) -> Box:
    return float(box[0]), float(box[1]), float(box[2]), float(box[3])


def _with_margin(box: Box, share: float, size: tuple[int, int]) -> Box:
    margin = max(share * ((box[2] - box[0]) * (box[3] - box[1])) ** 0.5, 4)
    return (
        max(box[0] - margin, 0),
        max(box[1] - margin, 0),
        min(box[2] + margin, size[0]),
        min(box[3] + margin, size[1]),
    )


def render_strokes(lines: Lines) -> Picture:
    """Strokes as a picture of just the part of their plane that they cover."""
    try:
        strokes = [np.array(line, np.float64) for line in lines if len(line)]
    except TypeError, ValueError:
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
