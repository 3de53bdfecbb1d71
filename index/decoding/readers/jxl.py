"""JPEG XL, through libjxl."""

from typing import BinaryIO

import imagecodecs
import numpy as np

from index.decoding.formats import check_size
from index.decoding.raster import Document, Needed, Raster, mode_of, of_samples


class Reader(Document):
    def __init__(self, file: BinaryIO) -> None:
        self._content = file.read()

    def raster(self, frame: int, needed: Needed) -> Raster:
        samples = np.atleast_3d(imagecodecs.jpegxl_decode(self._content, 0, numthreads=1))
        check_size((samples.shape[1], samples.shape[0]))
        return of_samples(samples, mode_of(samples))

    def frames(self) -> int:
        """Only its very bytes replace an animation."""
        try:
            imagecodecs.jpegxl_decode(self._content, 1, numthreads=1)
        except IndexError:
            return 1
        return 0
