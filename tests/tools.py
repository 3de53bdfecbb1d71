"""Small helpers that several test files share."""

import io
import json
import os
import subprocess
import sys
from contextlib import contextmanager

import cv2
import numpy as np
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFont
from PIL.ExifTags import GPS, IFD, Base

from graphs.geometry import box_overlap
from graphs.scene import Segments
from retrieval.demo import THINGS, render

COMMAND = [sys.executable, "-m", "cli"]
GRAPHS = "SELECT path, graphs.data FROM pictures JOIN graphs USING (id) ORDER BY path"

_SVG = '<svg xmlns="http://www.w3.org/2000/svg" width="100" height="100">{}</svg>'.format
_SQUARE = '<rect width="90" height="90" {}/>'.format
ENDLESS_SVG = _SVG(
    '<filter id="f"><feTurbulence baseFrequency="0.1" numOctaves="2000000000"/></filter>'
    + _SQUARE('filter="url(#f)"')
)


def names(hits):
    return [os.path.basename(hit.path) for hit in hits]


def listed(collection):
    return [os.path.basename(row["path"]) for row in collection.list()]


def ranking(hits):
    return [(hit.path, hit.score, [match.box for match in hit.matches]) for hit in hits]


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def overlap(one, other):
    return float(box_overlap(np.array(one, np.float32), np.array(other, np.float32)))


def encoded(image, kind, **options):
    image.save(content := io.BytesIO(), kind, **options)
    return content.getvalue()


def sheet(colour=(235, 235, 235)):
    return np.full((384, 512, 3), colour, np.uint8)


def thing_svg(thing, style, pose="translate(320 240) scale(3.4)", ground="#fff"):
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" width="640" height="480">'
        f'<rect width="640" height="480" fill="{ground}"/>'
        f'<path d="{THINGS[thing]}" transform="{pose}" {style}/></svg>'
    )


def with_thing(ground, thing, pose):
    """A copy of a 640 x 480 picture with a dark shape on it, and the shape's box."""
    mask = render(thing_svg(thing, 'fill="#fff"', pose, "#000")).convert("L")
    return Image.composite(Image.new("RGB", mask.size, "#301848"), ground, mask), mask.getbbox()


def outline_points(thing):
    mask = np.asarray(render(thing_svg(thing, 'fill="#fff"', ground="#000")).convert("1"), np.uint8)
    border = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0][0][::12, 0]
    return [*border.tolist(), border[0].tolist()]


def clutter(seed):
    """A heap of coloured triangles: a scene that shares nothing with any other."""
    random, rgb = np.random.default_rng(seed), sheet()
    for _ in range(150):
        corners = random.integers(0, 512, 2) + random.integers(-70, 70, (3, 2))
        cv2.fillPoly(rgb, [corners], random.integers(0, 256, 3).tolist(), cv2.LINE_AA)
    return Image.fromarray(rgb)


ZIGZAG = [(0, 0), (40, 10), (50, 60), (110, 70), (90, 130), (20, 110), (-30, 150)]


def polylines(*lines, level=0):
    ends = np.concatenate(
        [np.stack([line[:-1], line[1:]], axis=1) for line in map(np.array, lines)]
    )
    chain = np.repeat(np.arange(len(lines), dtype=np.int32), [len(line) - 1 for line in lines])
    segments = Segments.plain(ends.astype(np.float32), chain)
    segments.level[:] = level
    return segments


seeds = st.integers(0, 2**16).map(np.random.default_rng)


@contextmanager
def read_only(folder):
    """Gives a way to run the command line that even root cannot write to the folder with."""
    modes = {path: path.stat().st_mode for path in (folder, *folder.rglob("*"))}
    as_owner = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    for path in modes:
        path.chmod(0o555)
    try:
        yield lambda *arguments: subprocess.run(
            [*as_owner, *COMMAND, *arguments], capture_output=True, text=True
        )
    finally:
        for path, mode in modes.items():
            path.chmod(mode)


def badge():
    """A logo, 400 pixels square."""
    draw = ImageDraw.Draw(image := Image.new("RGB", (400, 400), "white"))
    draw.ellipse((10, 10, 390, 390), "#013")
    draw.polygon([(60, 230), (150, 50), (200, 150), (290, 60), (340, 210), (210, 190)], "white")
    draw.text((200, 290), "Kz7&", "white", ImageFont.load_default(120), "mm")
    return image


def exif_for(taken, place=None):
    exif = Image.Exif()
    exif[Base.Make], exif[Base.Model] = "Canon", "Canon EOS 5D"
    exif.get_ifd(IFD.Exif)[Base.DateTimeOriginal] = taken
    for value, tag, sides in zip(
        place or (), (GPS.GPSLatitude, GPS.GPSLongitude), ("NS", "EW"), strict=False
    ):
        degrees, minutes = divmod(abs(value) * 60, 60)
        exif.get_ifd(IFD.GPSInfo).update(
            {tag - 1: sides[value < 0], tag: (degrees, round(minutes, 6), 0.0)}
        )
    return exif


def panorama(seed=0, steps=6):
    """Views along a wall, each of which overlaps the next by half."""
    wall = np.hstack([clutter(100 * seed + part + 50) for part in range(steps // 2 + 1)])
    return [Image.fromarray(wall[:, 256 * step : 256 * step + 512]) for step in range(steps)]
