"""One picture in each format, and ways to put a further part into it."""

import io
import re
import struct
import zlib

import imagecodecs
import numpy as np
import pillow_heif
import tifffile
from PIL import Image, ImageCms

from tests.tools import clutter, encoded


def photo(seed=0):
    """With the soft edges and the grain of a camera's picture."""
    grain = np.random.default_rng(seed).normal(0, 5, (288, 384, 1))
    soft = np.asarray(clutter(seed).resize((384, 288), Image.Resampling.LANCZOS)) * 0.8 + 25
    return Image.fromarray((soft + grain).clip(0, 255).astype(np.uint8))


def opened(content):
    return Image.open(io.BytesIO(content))


def tiff(pixels, **options):
    tifffile.imwrite(file := io.BytesIO(), np.asarray(pixels), **options)
    return file.getvalue()


def heic(image, **options):
    pillow_heif.from_pillow(image).save(file := io.BytesIO(), **options)
    return file.getvalue()


def jxl(image, **options):
    return bytes(imagecodecs.jpegxl_encode(np.asarray(image), **options))


def xmp(**entries):
    fields = "".join(f"<dc:{name}>{value}</dc:{name}>" for name, value in entries.items())
    return (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        f'<rdf:Description xmlns:dc="http://purl.org/dc/elements/1.1/">{fields}'
        "</rdf:Description></rdf:RDF></x:xmpmeta>"
    ).encode()


def profile(swapped=False):
    """sRGB's, or one that takes its red for green."""
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    names = {b"rXYZ": b"gXYZ", b"gXYZ": b"rXYZ"}
    return re.sub(b"[rg]XYZ", lambda found: names[found[0]], srgb) if swapped else srgb


def exif_with_preview(preview):
    """An empty first directory, and a second that points to the preview."""
    entries = struct.pack("<HHII", 513, 4, 1, 44) + struct.pack("<HHII", 514, 4, 1, len(preview))
    return b"Exif\0\0II*\0" + struct.pack("<IHIH", 8, 0, 14, 2) + entries + bytes(4) + preview


def with_segment(content, marker, body):
    return content[:2] + struct.pack(">BBH", 255, marker, len(body) + 2) + body + content[2:]


def with_chunk(content, kind, body):
    chunk = struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
    return content[:-12] + chunk + content[-12:]


def with_riff_chunk(content, kind, body):
    rest = content[8:] + kind + struct.pack("<I", len(body)) + body + bytes(len(body) % 2)
    return b"RIFF" + struct.pack("<I", len(rest)) + rest


def with_box(content, kind, body):
    return content + struct.pack(">I", len(body) + 8) + kind + body


def in_each_format(image):
    return {
        "JPEG": encoded(image, "JPEG"),
        "PNG": encoded(image, "PNG"),
        "WEBP": encoded(image, "WEBP"),
        "GIF": encoded(image, "GIF"),
        "TIFF": tiff(image, compression="zlib", rowsperstrip=8),
        "HEIF": heic(image),
        "AVIF": encoded(image, "AVIF", speed=10),
        "JPEG2000": encoded(image, "JPEG2000"),
        "JPEGXL": jxl(image, distance=1, usecontainer=True),
        "BMP": encoded(image, "BMP"),
        "PPM": encoded(image, "PPM"),
    }
