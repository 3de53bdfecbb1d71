"""An open file. Each format's decoder is a subclass of `Document`."""

import io
import mmap
from functools import cached_property
from typing import BinaryIO

from PIL import Image

from graphs.arrays import Floats
from index.capture import Capture
from index.decoding.exif import capture_of
from index.decoding.parts.inventory import Inventory, cut_in, inventory
from index.decoding.parts.part import CutError
from index.decoding.raster import Needed, Raster

CUT = "it is cut short or partly overwritten"


class Document:
    pages = 1  # the number of pages that are searched
    is_video = False  # its pages are then its times, as `index.moments` numbers them

    def __init__(self, file: BinaryIO, name: str) -> None:
        self._file, self._name = file, name  # `name` is that of the file's format

    def raster(self, frame: int, needed: Needed) -> Raster:
        """The pixels of one page or frame, counted from 0."""
        raise NotImplementedError

    def frames(self) -> int:
        """The number of frames or pages stored as pixels; 0 if its rasters are only renderings."""
        return 0

    def steps(self) -> Floats | None:
        """A JPEG's (2, 8, 8) quantisation steps, for lightness and for colour."""
        return None

    def inventory(self) -> Inventory:
        """Everything that the file holds besides its pixels."""
        return inventory(self.content, self._name)

    def exif(self) -> Image.Exif:
        """The file's EXIF tags, read without decoding its pixels."""
        return Image.Exif()

    def capture(self) -> Capture:
        """All that its headers say."""
        from index.decoding.written import written_in

        written, tags = written_in(self.content)
        return capture_of(self.exif, written, tags)

    def damage(self) -> str | None:
        """A description of the file's damage, or None if it is whole."""
        return CUT if self._cut else None

    def close(self) -> None:
        """Free the resources that the decoding library holds."""

    @cached_property
    def _cut(self) -> CutError | None:
        return cut_in(self.content, self._name)

    @cached_property
    def content(self) -> memoryview:
        if isinstance(self._file, io.BytesIO):
            return memoryview(self._file.getvalue())
        # The mapping is private, which FUSE file systems allow too. Nothing writes to it.
        return memoryview(mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_COPY)).toreadonly()
