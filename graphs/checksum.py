"""The checksum that ends a packed graph."""

import zlib

CHECKSUM_BYTES = 4


def _checksum(body: bytes | memoryview) -> bytes:
    return zlib.crc32(body).to_bytes(CHECKSUM_BYTES, "little")


def with_checksum(body: bytes) -> bytes:
    return body + _checksum(body)


def is_sound(data: object) -> bool:
    if not isinstance(data, bytes) or len(data) <= CHECKSUM_BYTES:
        return False
    return data.endswith(_checksum(memoryview(data)[:-CHECKSUM_BYTES]))
