"""Drawing hits, matches and graphs as SVG, for the page, reports, notebooks and files.

Nothing here writes a user's text, so the results can be put into a page as they are.
"""

import base64
import os
import textwrap
from collections.abc import Iterable, Sequence
from contextlib import suppress
from html import escape

import numpy as np

from graphs.arrays import Bytes
from graphs.geometry import transformed
from graphs.scene import SceneGraph
from graphs.working import to_original
from index.decoding.jpeg import jpeg
from index.decoding.pixels import Box
from index.decoding.reading import read_picture
from index.errors import PictureError
from index.store.store import StoredPicture
from retrieval.display.terminal import printable
from retrieval.readings import Drawing, Example
from retrieval.results import Hit, Match

CREATOR_TAG = "made by contourdb"  # identifies a file that may be overwritten
VERIFIED, UNVERIFIED, CONTOUR, LINK = "#12d67c", "#ffb020", "#ff2d87", "#2ec5ff"
SEGMENT, REGION = "#ffe14d", "#9b6bff"
PANEL = 600  # the long side of each half of a pair
GUTTER = 24
STACKED_QUERY = 0.5  # of that side, for a query that is under its hit
MOST_LINKS = 28  # correspondences drawn: more hide the pictures
LARGE_ZOOM = 2  # times the working size at which an original is shown,
PART_ZOOM = 0.5  # ... and a motif's find

Rows = Iterable[Sequence[float]]


def data_url(jpeg_file: bytes | None) -> str | None:
    return "data:image/jpeg;base64," + base64.b64encode(jpeg_file).decode() if jpeg_file else None


def pixels_url(rgb: Bytes) -> str | None:
    return data_url(jpeg(rgb, max(rgb.shape), 85))


def large_jpeg(stored: StoredPicture) -> bytes | None:
    """A large JPEG of the original if it is unchanged since indexing; otherwise the thumbnail."""
    rgb = _original(stored, None, LARGE_ZOOM)
    return stored.thumbnail() if rgb is None else jpeg(rgb, max(rgb.shape), 80)


def part_jpeg(stored: StoredPicture, box: Box) -> bytes | None:
    """A part of a picture: from the original if it is unchanged, or else from the thumbnail."""
    rgb = _original(stored, box, PART_ZOOM)
    if rgb is None and (small := stored.thumbnail()):
        whole = read_picture(small).rgb
        scaled = np.reshape(box, (2, 2)) / stored.size * whole.shape[1::-1]
        (x0, y0), (x1, y1) = scaled.clip(0, np.subtract(whole.shape[1::-1], 1)).astype(int)
        rgb = whole[y0 : y1 + 1, x0 : x1 + 1]
    return None if rgb is None else jpeg(rgb, max(rgb.shape), 85)


def _original(stored: StoredPicture, box: Box | None, zoom: float) -> Bytes | None:
    if stored.held.has_its_content():
        with suppress(PictureError):
            return read_picture(os.fsdecode(stored.held.path), box, stored.held.page, zoom).rgb
    return None


def hit_url(hit: Hit, large: bool = False) -> str | None:
    """The hit's picture as a data URL, for a self-contained document."""
    picture = hit.origin.picture
    if not isinstance(picture, StoredPicture):
        return pixels_url(picture)
    return data_url(large_jpeg(picture) if large else picture.thumbnail())


def picture_svg(size: tuple[int, int], url: str | None) -> str:
    return document((0, 0, *size), _image((0, 0, *size), url))


def part_svg(stored: StoredPicture, box: Box) -> str:
    return document(box, _image(box, data_url(part_jpeg(stored, box))))


def hit_svg(hit: Hit, url: str | None) -> str:
    """The picture with its boxes and matched contours."""
    frame = (0, 0, hit.width, hit.height)
    return document(frame, _image(frame, url) + _matches(hit, max(frame) / 230))


def query_svg(shown: Example | str) -> str:
    """An example, or words."""
    return document(_query_box(shown), _query(shown))


def _query_box(shown: Example | str) -> Sequence[float]:
    return (0, 0, 4, 3) if isinstance(shown, str) else shown.picture.box


def _query(shown: Example | str) -> str:
    if not isinstance(shown, str):
        outline = _outline(shown) if isinstance(shown, Drawing) else ""
        return _image(shown.picture.box, pixels_url(shown.picture.rgb)) + outline
    lines = textwrap.wrap(printable(shown), 20, max_lines=6, placeholder="…")
    return '<rect width="4" height="3" fill="#fff"/>' + "".join(
        f'<text transform="scale(.01)" x="200" y="{180 + 40 * i - 20 * len(lines)}" font-size="32" '
        f'font-family="sans-serif" text-anchor="middle">{escape(line)}</text>'
        for i, line in enumerate(lines)
    )


def pair_svg(
    hit: Hit, url: str | None, graph: SceneGraph | None = None, stacked: bool = False
) -> str:
    """The hit and the example that it matched, side by side with their correspondences.

    With `graph`, the hit's segments and regions are layers with those class names. `stacked` puts
    the example under the hit, for a narrow screen.
    """
    query, frame = hit.origin.example or hit.query, (0, 0, hit.width, hit.height)
    if stacked:
        (right, left), size = _lined_up(
            [(frame, PANEL), (_query_box(query), STACKED_QUERY * PANEL)], 1
        )
    else:
        (left, right), size = _lined_up([(_query_box(query), PANEL), (frame, PANEL)], 0)
    layers = _graph_layers(graph, frame[2:]) if graph else ""
    body = _placed(left, _query(query))
    body += _placed(right, _image(frame, url) + layers + _matches(hit, max(frame) / 380))
    if hit.matches and hit.matches[0].points:
        points = np.array(hit.matches[0].points, np.float32)
        points = points[:: -(-len(points) // MOST_LINKS)]
        lines = np.hstack([transformed(points[:, :2], left), transformed(points[:, 2:], right)])
        dots = np.tile(lines.reshape(-1, 2), 2)
        links = _lines(lines.tolist(), LINK, 1.1, 0.7) + _lines(dots.tolist(), LINK, 6)
        body += f'<g class="links">{links}</g>'
    return document((0, 0, *size), body)


def graph_svg(graph: SceneGraph, size: Sequence[int], url: str | None) -> str:
    """A picture's finest segments and its regions, over a dimmed copy of it."""
    frame = (0, 0, *size)
    shade = f'<rect width="{size[0]}" height="{size[1]}" opacity=".4"/>'
    return document(frame, _image(frame, url) + shade + _graph_layers(graph, size))


def document(box: Sequence[float], body: str) -> str:
    view = f"{box[0]:g} {box[1]:g} {box[2] - box[0]:g} {box[3] - box[1]:g}"
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="{view}"><!--{CREATOR_TAG}-->{body}</svg>'
    )


def _lined_up(
    panels: list[tuple[Sequence[float], float]], axis: int
) -> tuple[list[np.ndarray], list[float]]:
    """Boxes, each with its long side, centred in a line: their (2, 3) maps, and the whole size."""
    corners = np.array([box for box, _ in panels], float).reshape(-1, 2, 2)
    sides = corners[:, 1] - corners[:, 0]
    zooms = np.array([[side] for _, side in panels]) / sides.max(axis=1, keepdims=True)
    sides *= zooms
    starts = (sides.max(axis=0) - sides) / 2
    starts[:, axis] = np.cumsum(sides[:, axis] + GUTTER) - sides[:, axis] - GUTTER
    shifts = starts - zooms * corners[:, 0]
    maps = [np.c_[zoom * np.eye(2), shift] for zoom, shift in zip(zooms, shifts, strict=True)]
    return maps, (starts + sides).max(axis=0).tolist()


def _placed(matrix: np.ndarray, body: str) -> str:
    numbers = " ".join(f"{value:.7g}" for value in matrix.T.ravel())
    return f'<g transform="matrix({numbers})">{body}</g>'


def _rectangle(box: Sequence[float]) -> str:
    return f'x="{box[0]:g}" y="{box[1]:g}" width="{box[2] - box[0]:g}" height="{box[3] - box[1]:g}"'


def _image(box: Sequence[float], url: str | None) -> str:
    if url is None:
        return f'<rect {_rectangle(box)} fill="#777"/>'
    return f'<image {_rectangle(box)} preserveAspectRatio="none" href="{url}"/>'


def _lines(rows: Rows, colour: str, width: float, opacity: float = 1) -> str:
    """An SVG path with a polyline for each row of x, y, x, y and so on."""
    path = "".join("M" + " ".join(f"{value:.6g}" for value in row) for row in rows)
    return (
        f'<path d="{path}" fill="none" stroke="{colour}" stroke-width="{width:.3g}" '
        f'opacity="{opacity}" stroke-linecap="round" stroke-linejoin="round"/>'
    )


def _outline(drawing: Drawing) -> str:
    """SVG of the strokes that were extracted from a drawing."""
    outline, box = drawing.outline, drawing.picture.box
    strokes = [
        transformed(stroke[::2] * outline.size + outline.centre, drawing.outward)
        for stroke in outline.strokes
    ]
    width = max(box[2] - box[0], box[3] - box[1]) / 160
    return _lines((stroke.ravel().tolist() for stroke in strokes), CONTOUR, width)


def _matches(hit: Hit, pen: float) -> str:
    return "".join(_match(match, pen) for match in reversed(hit.finds))


def _match(match: Match, pen: float) -> str:
    dashes = "" if match.confident else f' stroke-dasharray="{5 * pen:.3g} {3 * pen:.3g}"'
    colour = VERIFIED if match.confident else UNVERIFIED
    box = (
        f'<rect {_rectangle(match.box)} rx="{2 * pen:.3g}" fill="none" stroke="{colour}" '
        f'stroke-width="{2 * pen:.3g}"{dashes}/>'
    )
    halo = _lines(match.contours, "#fff", 3 * pen, 0.8)
    return f'<g class="contours">{halo}{_lines(match.contours, CONTOUR, 1.7 * pen)}</g>{box}'


def _graph_layers(graph: SceneGraph, size: Sequence[int]) -> str:
    outward, zoom = to_original((0, 0, *size), graph.size), max(size) / max(graph.size)
    finest = graph.segments.ends[graph.segments.level == 0]
    segments = _lines(transformed(finest, outward).reshape(-1, 4).tolist(), SEGMENT, zoom)
    regions = "".join(
        _lines([axis], REGION, zoom * (width + 2), 0.65) + _lines([axis], "#fff", 0.8 * zoom)
        for axis, width in zip(
            transformed(graph.regions.axis, outward).reshape(-1, 16).tolist(),
            graph.regions.width.tolist(),
            strict=True,
        )
    )
    layers = f'<g class="regions">{regions}</g><g class="segments">{segments}</g>'
    return f"<svg {_rectangle((0, 0, *size))}>{layers}</svg>"  # which clips them to the picture
