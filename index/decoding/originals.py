"""A file in full, as it must be seen before it is called a duplicate."""

from collections.abc import Generator

import cv2
import numpy as np
from PIL import ExifTags, Image

from graphs.arrays import Bytes
from index.decoding.colour import has_own_colours
from index.decoding.formats import HEAD_BYTES, page_numbers
from index.decoding.pixels import full_pixels, opened
from index.facts import FINGERPRINT_SIDE, Facts

USUAL_LOSS = 12.0  # of a lossy format that does not say: that of a JPEG at quality 55
PALETTE_LOSS = 20.0
LAYERED = ("PSD",)  # formats that hold more than their pixels, as vector pictures do


def read_facts(path: str) -> Facts:
    with opened(path) as image:
        whole = image.format not in LAYERED and "natural_size" not in image.info
        frames, loss = len(_frame_numbers(image)) * whole, _loss(image, path)
        exif = image.getexif()
        metadata = len(exif) + len(exif.get_ifd(ExifTags.IFD.Exif)) + ("xmp" in image.info)
        if frames:
            image.seek(0)
        grey = Image.fromarray(full_pixels(image)).convert("RGBA").convert("RGBa")
        small = np.asarray(grey.resize((FINGERPRINT_SIDE,) * 2, Image.Resampling.HAMMING))
        fingerprint = cv2.cvtColor(small, cv2.COLOR_RGBA2GRAY).tobytes()
        return Facts(
            frames,
            loss,
            image.mode.startswith(("I", "F")),
            has_own_colours(image),
            metadata,
            fingerprint,
        )


def read_frames(path: str) -> Generator[Bytes, None, None]:
    """Every frame or page, as `full_pixels` gives it."""
    with opened(path) as image:
        for number in _frame_numbers(image):
            image.seek(number)
            yield full_pixels(image)


def _frame_numbers(image: Image.Image) -> list[int]:
    if image.format == "TIFF":
        return page_numbers(image)
    numbers, size = [], image.size
    for number in range(getattr(image, "n_frames", 1)):
        if image.format == "MPO":  # a stereo pair has two pictures; a preview is none
            image.seek(number)
        if image.size == size:
            numbers.append(number)
    return numbers


def _loss(image: Image.Image, path: str) -> float:
    if tables := getattr(image, "quantization", None):
        return float(np.reshape(tables[min(tables)], (8, 8))[:2, :2].mean())
    if image.format == "WEBP":
        with open(path, "rb") as file:
            return USUAL_LOSS * (b"VP8L" not in file.read(HEAD_BYTES * 16))
    if image.format in ("AVIF", "HEIF", "JPEG2000") or "jpeg" in str(image.info.get("compression")):
        return USUAL_LOSS
    return PALETTE_LOSS * (image.mode == "P")
