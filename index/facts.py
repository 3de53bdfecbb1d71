"""What is known of a file once it has been read in full."""

from typing import NamedTuple

FINGERPRINT_SIDE = 64

PartHashes = frozenset[tuple[str, str]]  # parts, each as its name in plain words and its hash


class Facts(NamedTuple):
    frames: int  # its frames or pages; 0 if the file cannot replace another
    lossy_bytes: int  # of its coded picture; 0 where that is lossless
    parts: PartHashes  # all that it holds besides its pixels
    fingerprint: bytes  # its first frame in grey, FINGERPRINT_SIDE square
