"""A Photoshop file's merged picture, through psd-tools."""

from typing import Any, BinaryIO

import numpy as np
from PIL import Image
from psd_tools.constants import ColorMode, Resource, Tag
from psd_tools.psd import PSD

from index.decoding.document import Document
from index.decoding.exif import exif_in
from index.decoding.formats import check_size
from index.decoding.raster import Needed, Raster, of_samples
from index.errors import PictureError
from index.worker import reserve

_MODES = {ColorMode.RGB: "RGB", ColorMode.CMYK: "CMYK", ColorMode.LAB: "LAB"}
_SIGN_BITS = np.array([0, 128, 128], np.uint8)
_TRANSPARENT = (
    Tag.SAVING_MERGED_TRANSPARENCY,
    Tag.SAVING_MERGED_TRANSPARENCY16,
    Tag.SAVING_MERGED_TRANSPARENCY32,
)


class Reader(Document):
    def __init__(self, file: BinaryIO, name: str) -> None:
        super().__init__(file, name)
        self._psd: Any = PSD.read(file)

    def raster(self, frame: int, needed: Needed) -> Raster:
        psd, header = self._psd, self._psd.header
        check_size((header.width, header.height))
        version = psd.image_resources.get_data(Resource.VERSION_INFO)
        if version and not version.has_composite:
            raise PictureError('it has only layers: save it with "Maximize Compatibility"')
        reserve(header.width * header.height * header.channels * header.depth / 4)
        planes = np.frombuffer(
            psd.image_data.get_data(header, split=False),
            {16: ">u2", 32: ">f4"}.get(header.depth, "u1"),
        ).reshape(header.channels, header.height, -1)
        if header.depth == 1:
            planes = np.unpackbits(planes, axis=2, count=header.width).astype(bool)
        mode, palette = _MODES.get(header.color_mode, "L"), None
        if mode == "LAB":  # Pillow's has 8 bits, and its a and b are signed
            lab = planes[:3] >> 8 if header.depth == 16 else planes[:3]
            return of_samples(np.moveaxis(lab, 0, 2).astype(np.uint8) ^ _SIGN_BITS, mode)
        if header.color_mode == ColorMode.INDEXED:
            palette = np.frombuffer(psd.color_mode_data.value, np.uint8).reshape(3, -1).T
        if mode in ("L", "RGB") and len(planes) > len(mode) and self._is_transparent():
            mode += "A"
        return of_samples(
            np.moveaxis(planes, 0, 2),
            mode,
            profile=psd.image_resources.get_data(Resource.ICC_PROFILE),
            white=65535 if header.depth == 16 else None,
            inverted=header.color_mode in (ColorMode.BITMAP, ColorMode.CMYK),
            palette=palette,
        )

    def exif(self) -> Image.Exif:
        return exif_in(self._psd.image_resources.get_data(Resource.EXIF_DATA_1))

    def _is_transparent(self) -> bool:
        """Whether the first extra channel is alpha, and not a saved selection or a spot colour."""
        layers = self._psd.layer_and_mask_information
        tagged = any(tag in (layers.tagged_blocks or ()) for tag in _TRANSPARENT)
        return tagged or bool(layers.layer_info and layers.layer_info.layer_count < 0)
