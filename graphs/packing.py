"""A scene graph as bytes, and back. docs/format.md has the layout."""

import struct
import zlib
from dataclasses import fields
from typing import Any

import numpy as np
from imagecodecs import deflate_decode
from numpy.typing import NDArray

from graphs.appearance.descriptors import CODE_BYTES
from graphs.appearance.signatures import WORDS
from graphs.arrays import Bytes, Floats, Ints
from graphs.checksum import CHECKSUM_BYTES, is_sound, with_checksum
from graphs.compiled import kernel
from graphs.contours.segments import BOUNDARY_STEPS, from_steps, to_steps
from graphs.scene import AXIS_POINTS, CURVATURE_POINTS, Appearance, Regions, SceneGraph, Segments

_HEADER = struct.Struct("<6H")  # width, height, segments, nodes, regions, deflated length
_STRENGTH, _CONTRAST, _FLAGS = range(8, 11)  # a segment's byte planes, after eight of steps
_PLANES = 11
_PALETTE_BYTES = 256
_NEW_CHAIN, _LIGHT_RIGHT, _DESCRIBED = 8, 16, 32  # flag bits; the level is in the three below
_FROM_STEPS = from_steps(np.arange(256, dtype=np.uint8))
_BOUNDARY_FROM_STEPS = from_steps(np.arange(256, dtype=np.uint8), BOUNDARY_STEPS)
_REGION = np.dtype(
    [
        ("centre", "<f2", 2),
        ("hue", "<f2"),
        ("saturation", "<f2"),
        ("curvature", "i1", CURVATURE_POINTS),
        ("axis", "<i2", (AXIS_POINTS, 2)),
        ("length", "<f2"),
        ("width", "<f2"),
    ]
)
_REGION_MEASURES = [field.name for field in fields(Regions) if field.name != "curvature"]


class DamagedGraphError(ValueError):
    """The bytes are not a packed scene graph."""


def pack(graph: SceneGraph) -> bytes:
    looks = graph.appearance
    loose = _pack_segments(graph.segments) + _pack_regions(graph.regions) + looks.palette.tobytes()
    loose += b"" if graph.boundary is None else to_steps(graph.boundary, BOUNDARY_STEPS).tobytes()
    deflater = zlib.compressobj(strategy=zlib.Z_RLE, memLevel=4)  # small blocks suit each plane
    deflated = deflater.compress(loose) + deflater.flush()
    counts = len(graph.segments), looks.codes.shape[1], len(graph.regions), len(deflated)
    body = _HEADER.pack(*graph.size, *counts) + deflated
    body += looks.codes.tobytes() + looks.signatures.tobytes()
    return with_checksum(body)


def unpack(data: bytes) -> SceneGraph:
    if not is_sound(data):
        raise DamagedGraphError("its checksum is wrong")
    body = memoryview(data)[:-CHECKSUM_BYTES]
    width, height, segments, nodes, regions, deflated = _HEADER.unpack_from(body)
    start = _HEADER.size + deflated
    most = (_PLANES + 1) * segments + _REGION.itemsize * regions + _PALETTE_BYTES
    loose = np.frombuffer(deflate_decode(body[_HEADER.size : start], out=most), np.uint8)
    planes, loose = loose[: _PLANES * segments], loose[_PLANES * segments :]
    records, loose = loose[: _REGION.itemsize * regions], loose[_REGION.itemsize * regions :]
    palette, steps = loose[:_PALETTE_BYTES], loose[_PALETTE_BYTES:]
    boundary = _BOUNDARY_FROM_STEPS.take(steps) if len(steps) else None
    rest = np.frombuffer(body, np.uint8, offset=start).copy()
    codes, signatures = rest[: 2 * nodes * CODE_BYTES], rest[2 * nodes * CODE_BYTES :]
    looks = Appearance(
        codes.reshape(2, nodes, CODE_BYTES), signatures.reshape(2, WORDS, 8), palette
    )
    return SceneGraph(
        (width, height), _unpack_segments(planes), looks, _unpack_regions(records), boundary
    )


def _pack_segments(segments: Segments) -> bytes:
    # Each point as a step from the last, small steps first: along a chain most steps are 0.
    steps: NDArray[Any] = np.diff(
        segments.ends.reshape(-1, 2).astype(np.int16), axis=0, prepend=np.int16(0)
    )
    zigzag = ((steps << 1) ^ (steps >> 15)).astype("<u2").reshape(-1, 4)
    flags = (
        segments.level
        + _NEW_CHAIN * (np.diff(segments.chain, prepend=-1) != 0)
        + _LIGHT_RIGHT * segments.light_right
        + _DESCRIBED * segments.described
    )
    columns = [zigzag.view(np.uint8), to_steps(segments.strength), to_steps(segments.contrast)]
    return np.column_stack([*columns, flags]).astype(np.uint8).T.tobytes()


def _unpack_segments(data: Bytes) -> Segments:
    count = len(data) // _PLANES
    ends, chain = np.empty((count, 2, 2), np.float32), np.empty(count, np.int32)
    measures, flags = np.empty((2, count), np.float32), np.empty((3, count), np.uint8)
    _read_planes(data.reshape(_PLANES, count), _FROM_STEPS, ends, measures, chain, flags)
    return Segments(ends, measures[0], measures[1], chain, flags[0], *flags[1:].view(np.bool_))


@kernel
def _read_planes(
    planes: Bytes, values: Floats, ends: Floats, measures: Floats, chain: Ints, flags: Bytes
) -> None:
    """Decode the segments' byte planes, without the GIL: a search does so for every candidate."""
    for axis in range(2):
        place = np.int64(0)
        for i in range(len(ends)):
            for tip in range(2):
                low = 4 * tip + 2 * axis
                zigzag = np.int64(planes[low, i]) | np.int64(planes[low + 1, i]) << 8
                place += (zigzag >> 1) ^ -(zigzag & 1)
                ends[i, tip, axis] = place
    strength, contrast, chains = measures[0], measures[1], -1
    level, light_right, described = flags[0], flags[1], flags[2]
    for i in range(len(ends)):
        bits = planes[_FLAGS, i]
        chains += bits & _NEW_CHAIN != 0
        strength[i], contrast[i] = values[planes[_STRENGTH, i]], values[planes[_CONTRAST, i]]
        chain[i] = chains
        level[i] = bits & (_NEW_CHAIN - 1)
        light_right[i], described[i] = bits & _LIGHT_RIGHT != 0, bits & _DESCRIBED != 0


def _pack_regions(regions: Regions) -> bytes:
    records = np.zeros(len(regions), _REGION)
    for field in fields(Regions):
        records[field.name] = getattr(regions, field.name)
    records["curvature"] = np.diff(regions.curvature, axis=1, prepend=np.int8(0))
    return records.tobytes()


def _unpack_regions(data: Bytes) -> Regions:
    records = data.view(_REGION)
    columns = {name: records[name].astype(np.float32) for name in _REGION_MEASURES}
    _accumulate(curvature := records["curvature"].copy())
    return Regions(**columns, curvature=curvature)


@kernel
def _accumulate(steps: NDArray[np.int8]) -> None:
    for row in steps:
        total = 0
        for i in range(len(row)):
            row[i] = total = total + row[i]
