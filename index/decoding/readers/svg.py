"""SVG, through resvg."""

import io
import re
from typing import BinaryIO
from xml.etree import ElementTree

import resvg_py
from PIL import Image

from index.decoding.document import Document
from index.decoding.formats import PIXEL_LIMIT
from index.decoding.raster import Needed, Raster, of_image
from index.errors import PictureError

SVG_SIDE = 1024  # the long side at which it is rendered

_PIXELS_PER_UNIT = {"": 1, "px": 1, "pt": 96 / 72, "mm": 96 / 25.4, "cm": 96 / 2.54, "in": 96}


class Reader(Document):
    def raster(self, frame: int, needed: Needed) -> Raster:
        return _rendered(self._file)


def _rendered(file: BinaryIO) -> Raster:
    try:
        root = ElementTree.parse(file).getroot()
    except ElementTree.ParseError as error:
        raise PictureError(f"it is neither a picture nor well-formed SVG ({error})") from None
    if root.tag.rpartition("}")[2] != "svg":
        raise PictureError("it is not a picture in a supported format")
    if root.tag == "svg":
        root.set("xmlns", "http://www.w3.org/2000/svg")
    for element in root.iter():  # an SVG must not pull in other files from this machine
        for key, value in list(element.attrib.items()):
            # An image element takes even "#name" for a file's name.
            inner = (
                ("data:image/",) if element.tag.lower().endswith("image") else ("#", "data:image/")
            )
            if key.rpartition("}")[2] == "href" and not value.startswith(inner):
                del element.attrib[key]
    rendered = resvg_py.svg_to_bytes(
        ElementTree.tostring(root, encoding="unicode"),
        width=SVG_SIDE,
        height=SVG_SIDE,
        dpi=96,
        skip_system_fonts=root.find(".//{*}text") is None,
    )
    image = Image.open(io.BytesIO(rendered), formats=["PNG"])
    return of_image(image, _svg_size(root))


def _svg_size(root: ElementTree.Element) -> tuple[int, int] | None:
    """The size in CSS pixels that the width and height give, or else the view box."""
    number = r"(\d+\.?\d*|\.\d+)"
    sides = [
        re.fullmatch(number + "(px|pt|mm|cm|in|)", root.get(key, "")) for key in ("width", "height")
    ]
    lengths = [float(side[1]) * _PIXELS_PER_UNIT[side[2]] for side in sides if side]
    if len(lengths) < 2:
        lengths = [float(side) for side in re.findall(number, root.get("viewBox", ""))[2:4]]
    if len(lengths) < 2 or max(lengths) > PIXEL_LIMIT:
        return None
    return max(round(lengths[0]), 1), max(round(lengths[1]), 1)
