"""The work that is done for each new picture, in a thread or on another machine."""

from dataclasses import dataclass

import cv2
import numpy as np

from graphs.arrays import Bytes
from graphs.extract import extract
from graphs.packing import pack, unpack
from graphs.pyramid import resized
from index.kinds import graph_entries
from index.model import load_model
from index.pixels import Picture, Source, read_pages
from index.shards import Rows
from index.store import Record

THUMBNAIL_SIDE = 256
THUMBNAIL_QUALITY = 50


@dataclass(frozen=True, slots=True)
class Analysis:
    record: Record
    rows: Rows


def analyse(picture: Picture, model: str | None) -> Analysis:
    packed = pack(extract(picture.rgb))
    graph = unpack(packed)  # so that the entries are just those that a rebuild would derive
    embedding = embedding_bytes(picture.rgb, model) if model else None
    thumbnail = jpeg(picture.rgb, THUMBNAIL_SIDE, THUMBNAIL_QUALITY)
    record = Record(picture.page, picture.size, packed, graph, thumbnail, embedding)
    return Analysis(record, graph_entries(graph))


def analyse_file(source: Source, model: str | None) -> list[Analysis]:
    """Every page of a file."""
    return [analyse(picture, model) for picture in read_pages(source)]


def embedding_bytes(rgb: Bytes, model: str) -> bytes:
    return load_model(model).embed(rgb).astype("<f2").tobytes()


def jpeg(rgb: Bytes, side: int, quality: int) -> bytes:
    """A JPEG file no larger than `side`."""
    size = np.maximum(np.rint(np.array(rgb.shape[1::-1]) * min(side / max(rgb.shape), 1)), 1)
    small = cv2.cvtColor(resized(rgb, (int(size[0]), int(size[1]))), cv2.COLOR_RGB2BGR)
    options = [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_OPTIMIZE, 1]
    return cv2.imencode(".jpg", small, options)[1].tobytes()
