"""PDF, through PDFium. A page's pixels are its points, 72 to the inch."""

from typing import BinaryIO

import pypdfium2

from index.decoding.document import Document
from index.decoding.raster import Needed, Raster, of_image
from index.errors import PictureError

FINER = 2  # render this much finer than needed, which keeps thin lines as a scan has them
LONGEST_RENDERING = 6000


class Reader(Document):
    def __init__(self, file: BinaryIO, name: str) -> None:
        super().__init__(file, name)
        try:
            self._pdf = pypdfium2.PdfDocument(file)
        except pypdfium2.PdfiumError as error:
            if "password" in str(error):
                raise PictureError("it needs a password") from None
            raise
        self._pdf.init_forms()  # what was typed into a form is drawn too
        self.pages = len(self._pdf)

    def raster(self, frame: int, needed: Needed) -> Raster:
        page = self._pdf[frame]
        width, height = (max(round(side), 1) for side in page.get_size())
        scale = min(FINER * needed((width, height)), LONGEST_RENDERING / max(width, height))
        return of_image(page.render(scale).to_pil().copy(), (width, height))

    def close(self) -> None:
        self._pdf.close()
