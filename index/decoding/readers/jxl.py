"""JPEG XL, through libjxl."""

import struct
from typing import BinaryIO

import imagecodecs
import numpy as np
from PIL import Image

from index.decoding.exif import exif_in
from index.decoding.formats import check_size
from index.decoding.raster import Document, Needed, Raster, mode_of, of_samples


class Reader(Document):
    def __init__(self, file: BinaryIO) -> None:
        self._content = file.read()

    def raster(self, frame: int, needed: Needed) -> Raster:
        samples = np.atleast_3d(imagecodecs.jpegxl_decode(self._content, 0, numthreads=1))
        check_size((samples.shape[1], samples.shape[0]))
        return of_samples(samples, mode_of(samples))

    def exif(self) -> Image.Exif:
        """From its box, plain or compressed, which starts with the offset of the EXIF."""
        place = 0
        while place + 8 <= len(self._content) and self._content[4:8] == b"JXL ":
            size, kind = struct.unpack_from(">I4s", self._content, place)
            box = self._content[place + 8 : place + size if size else None]
            if kind == b"Exif" or kind + box[:4] == b"brobExif":
                box = box if kind == b"Exif" else bytes(imagecodecs.brotli_decode(box[4:]))
                return exif_in(box[4 + int.from_bytes(box[:4]) :])
            place += max(int.from_bytes(box[:8]) if size == 1 else size or len(self._content), 8)
        return Image.Exif()

    def frames(self) -> int:
        """Only its very bytes replace an animation."""
        try:
            imagecodecs.jpegxl_decode(self._content, 1, numthreads=1)
        except IndexError:
            return 1
        return 0
