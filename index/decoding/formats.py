"""Opening a file of any supported format as a Pillow image, by its content and not its name."""

import io
import os
import re
from functools import cache
from typing import BinaryIO
from xml.etree import ElementTree

from PIL import Image, UnidentifiedImageError
from PIL.Jpeg2KImagePlugin import Jpeg2KImageFile

from index.errors import PictureError

PIXEL_LIMIT = 256_000_000
SVG_SIDE = 1024  # the long side at which vector pictures are rendered
HEAD_BYTES = 1024

PICTURE_SUFFIXES = frozenset(
    ".jpg .jpeg .jpe .jfif .mpo .png .apng .webp .tif .tiff .jp2 .j2k .j2c .jpf .jpx .bmp .gif "
    ".heic .heif .hif .avif .svg .pbm .pgm .ppm .pnm .psd "
    # These are not read, but a user would miss them, so they are reported.
    ".jxl .exr .pdf .eps .ai .djvu .ico .tga .xcf .dcm".split()
)
RAW_SUFFIXES = frozenset(
    ".3fr .arw .cr2 .cr3 .crw .dcr .dng .erf .iiq .kdc .mef .mos .mrw .nef .nrw .orf .pef .raf "
    ".raw .rw2 .rwl .sr2 .srf .srw .x3f".split()
)

_SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG",
    "WEBP": rb"RIFF....WEBP",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "JPEG2000": rb"\xff\x4f\xff\x51|\0\0\0\x0cjP  ",
    "BMP": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    "GIF": rb"GIF8[79]a",
    "AVIF": rb"....ftyp(?:....){0,8}avi[fs]",
    "HEIF": rb"....ftyp(?:hei[cxms]|hev[cxms]|mif1|msf1)",
    "PPM": rb"P[1-6]\s+[#\d]",
    "PSD": rb"8BPS",
    "SVG": rb"(?:\xef\xbb\xbf)?\s*(?:<[?!][^>]*>\s*|\]>\s*)*<(?:\w+:)?svg[\s>]",
}
_FORMAT = re.compile(
    b"|".join(b"(?P<%s>%s)" % (name.encode(), start) for name, start in _SIGNATURES.items()),
    re.DOTALL,
)
_CODING_STYLE = re.compile(rb"\xff\x4f\xff\x51.{38,999}?\xff\x52\0.{6}(.)", re.DOTALL)  # its levels
_PIXELS_PER_UNIT = {"": 1, "px": 1, "pt": 96 / 72, "mm": 96 / 25.4, "cm": 96 / 2.54, "in": 96}

# Pillow's own limit would refuse large scans; `check_size` takes its place.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, PIXEL_LIMIT)
# Blocks past 32 MB go back to the system when freed; smaller ones stay with each thread.
Image.core.set_block_size(64 * 2**20)  # type: ignore[attr-defined]


def suffix_of(path: bytes) -> str:
    return os.fsdecode(os.path.splitext(path)[1]).lower()


def format_of(head: bytes) -> str | None:
    """The format that a file's first HEAD_BYTES announce."""
    found = _FORMAT.match(head)
    return found.lastgroup if found else None


def check_size(size: tuple[int, int]) -> None:
    if size[0] * size[1] > PIXEL_LIMIT:
        raise PictureError(
            f"{size[0]} x {size[1]} pixels is past the limit of {PIXEL_LIMIT // 10**6} megapixels"
        )
    if not size[0] * size[1]:
        raise PictureError("it has no pixels")


def open_image(file: BinaryIO) -> Image.Image:
    """Read the header. `info["natural_size"]` is set where the pixels are a rendering."""
    head = file.read(HEAD_BYTES)
    file.seek(0)
    name = format_of(head)
    if not head:
        raise PictureError("the file is empty")
    if name == "SVG" or (name is None and head.lstrip(b"\xef\xbb\xbf \r\n\t").startswith(b"<")):
        return _render_svg(file)
    if name is None:
        raise PictureError("it is not a picture in a supported format")
    if name == "JPEG":  # with an end marker, libjpeg gives what there is of a truncated file
        file = io.BytesIO(file.read() + b"\xff\xd9")
    if name == "HEIF":
        _register_heif()
    try:
        return Image.open(file, formats=[name])
    except UnidentifiedImageError:
        raise PictureError(f"it is a damaged or unsupported kind of {name}") from None
    except Image.DecompressionBombError:
        raise PictureError(f"it is past the limit of {PIXEL_LIMIT // 10**6} megapixels") from None


def halve_jpeg2000(image: Image.Image, needed: float) -> None:
    """Decode at no less than this share of the size: whole, it takes 20 bytes a pixel."""
    if not isinstance(image, Jpeg2KImageFile) or not image.fp:
        return
    image.fp.seek(0)
    coding = _CODING_STYLE.search(image.fp.read(2**20))
    for times in range(coding[1][0] if coding else 0, 0, -1):
        # Pillow rounds the reduced size and the decoder rounds it up; they must agree.
        agreed = all(-side % 2**times <= 2 ** (times - 1) for side in image.size)
        if agreed and needed * 2**times <= 1:
            image.reduce = times
            return


def page_numbers(image: Image.Image) -> list[int]:
    """A TIFF's pages, from 0, without its reduced copies and masks. Other formats have one."""
    if image.format != "TIFF":
        return [0]
    pages = []
    for page in range(getattr(image, "n_frames", 1)):
        image.seek(page)
        if not page or not image.getexif().get(254, 0) & 0b101:  # NewSubfileType
            pages.append(page)
    return pages


@cache
def _register_heif() -> None:
    import pi_heif

    pi_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)


def _render_svg(file: BinaryIO) -> Image.Image:
    import resvg_py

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
    image.info["natural_size"] = _svg_size(root) or image.size
    return image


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
