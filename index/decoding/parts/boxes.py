"""The boxes of which HEIF, AVIF, JPEG 2000 and JPEG XL files are made (ISO/IEC 14496-12)."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from index.decoding.parts import part
from index.decoding.parts.part import CutError

REST = b"rest"  # stands for bytes at the end that are no box


class Box(NamedTuple):
    kind: bytes
    body: memoryview
    start: int  # of its body
    header: int  # the length of its header, in bytes

    def unknown(self) -> part.Parts:
        return part.unless_blank(
            part.TRAILING if self.kind == REST else part.UNKNOWN, self.body, repr(self.kind)
        )


def boxes(data: memoryview, needed: tuple[bytes, ...] = ()) -> Iterator[Box]:
    """The boxes in `data`. Raises CutError if one of a `needed` kind runs past the end."""
    place = 0
    while place < len(data):
        size, kind = int.from_bytes(data[place : place + 4]), bytes(data[place + 4 : place + 8])
        header = 16 if size == 1 else 8
        size = int.from_bytes(data[place + 8 : place + 16]) if size == 1 else size
        size = size or len(data) - place
        if not re.fullmatch(rb"[ -~]{4}", kind) or not header <= size <= len(data) - place:
            if kind in needed:
                raise CutError(place + size)
            yield Box(REST, data[place:], place, 0)
            return
        yield Box(kind, data[place + header : place + size], place + header, header)
        place += size
