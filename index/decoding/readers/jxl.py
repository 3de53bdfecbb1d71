"""JPEG XL, through libjxl."""

from contextlib import suppress
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from graphs.arrays import Floats
from index.decoding.document import Document
from index.decoding.exif import exif_in
from index.decoding.formats import check_size
from index.decoding.parts import jpegxl, part
from index.decoding.parts.inventory import Inventory, divided
from index.decoding.raster import Needed, Raster, mode_of, of_samples
from index.decoding.readers.common import embedded


class Reader(Document):
    """Reads JPEG XL. A file that was packed from a JPEG is read as that JPEG."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        super().__init__(file, name)
        self._jpeg: Document | None = None
        if jpegxl.holds_jpeg(self.content):
            with suppress(imagecodecs.JpegxlError, ValueError):  # its metadata has been changed
                content = imagecodecs.jpegxl_decode_jpeg(self.content, numthreads=1)
                self._jpeg = embedded(bytes(content), "JPEG")

    def raster(self, frame: int, needed: Needed) -> Raster:
        if self._jpeg:
            return self._jpeg.raster(frame, needed)
        samples = _decoded(self.content)
        check_size((samples.shape[1], samples.shape[0]))
        bits = jpegxl.header_of(jpegxl.codestream(self.content)).bits
        white = 2**bits - 1 if bits and bits % 8 else None  # such values do not fill their type
        return of_samples(samples, mode_of(samples), white=white)

    def frames(self) -> int:
        return 1

    def steps(self) -> Floats | None:
        return self._jpeg.steps() if self._jpeg else None

    def inventory(self) -> Inventory:
        if self._jpeg:
            inner = self._jpeg.inventory()
            inner.parts.extend(divided(jpegxl.metadata(self.content)))
            return inner
        found, stream = super().inventory(), jpegxl.codestream(self.content)
        with suppress(imagecodecs.JpegxlError):  # only its decoder knows where the picture ends
            _decoded(stream[:-1])
            found.parts.append(part.Part(part.TRAILING, stream))
        return found

    def exif(self) -> Image.Exif:
        blocks = (one for one in jpegxl.metadata(self.content) if one.name == part.EXIF)
        return exif_in(
            next((bytes(one.value) for one in blocks if isinstance(one, part.Part)), None)
        )


def _decoded(content: memoryview) -> NDArray[Any]:
    return np.atleast_3d(imagecodecs.jpegxl_decode(content, 0, numthreads=1))
