"""What is known of a file once it has been read in full."""

from typing import NamedTuple

FINGERPRINT_SIDE = 64


class Facts(NamedTuple):
    frames: int  # or pages; 0 for a file that only its very bytes can replace
    loss: float  # about the step to which compression rounded its coarse detail; 0 for none
    deep: bool  # it has more than 8 bits a value
    profiled: bool  # its colours are not sRGB
    metadata: int  # how many EXIF and XMP entries it has
    fingerprint: bytes  # its first frame in grey, FINGERPRINT_SIDE square
