"""Handing finds on to other programs: as COCO boxes, or cut from the originals."""

import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from PIL import Image

from index.decoding.reading import read_picture
from index.errors import InputError, PictureError
from index.parallel import in_order, threads
from retrieval.display.export import png_file, write_file
from retrieval.display.svg import CREATOR_TAG
from retrieval.display.terminal import say
from retrieval.results import Hit, Match, Results
from retrieval.scope import Listing, PathLike
from retrieval.values import counted

COCO_TYPES = (".json",)
LONGEST_STEM = 150  # bytes of a picture's name that a crop's name keeps
LACKS_ORIGINAL = {
    "changed": "its file has changed",
    "missing": "its file is missing",
    "offline": "its folder is offline",
    "key": "it has no file",
}


def _each(searches: Results | Iterable[Results]) -> list[Results]:
    return [searches] if isinstance(searches, Results) else list(searches)


def as_coco(searches: Results | Iterable[Results]) -> dict[str, Any]:
    """A COCO detection data set of the finds. Each search is a category."""
    images: dict[tuple[str, int | None], dict[str, Any]] = {}
    categories, annotations = [], list[dict[str, Any]]()
    for category, results in enumerate(_each(searches), 1):
        categories.append({"id": category, "name": results.query, "supercategory": results.mode})
        for hit in results:
            image = {"id": len(images) + 1, "file_name": hit.path, "page": hit.page}
            image |= {"width": hit.width, "height": hit.height}
            ids = {"image_id": images.setdefault((hit.path, hit.page), image)["id"]}
            ids |= {"category_id": category}
            for match in hit.finds:
                annotations.append({"id": len(annotations) + 1} | ids | _annotation(hit, match))
    return {
        "info": {"description": CREATOR_TAG},
        "licenses": [],
        "categories": categories,
        "images": list(images.values()),
        "annotations": annotations,
    }


def write_coco(path: Path, searches: Iterable[Results]) -> None:
    content = as_coco(searches)
    write_file(path, COCO_TYPES, json.dumps(content).encode())
    say(f"Wrote {counted(len(content['annotations']), 'find')} to {path}.")


def _annotation(hit: Hit, match: Match) -> dict[str, Any]:
    x0, y0, x1, y1 = match.box
    return {
        "bbox": [x0, y0, x1 - x0, y1 - y0],
        "area": (x1 - x0) * (y1 - y0),
        "segmentation": [[x0, y0, x1, y0, x1, y1, x0, y1]],
        "iscrowd": 0,
        "score": match.score,
        "confident": match.confident,
        "example": hit.example,
    }


def crops(
    searches: Results | Iterable[Results], notes: list[str]
) -> Iterator[tuple[str, Hit, bytes]]:
    """Each find as a file name and a PNG at its original's resolution. `notes` gains the rest."""
    searches = _each(searches)
    finds = [
        (f"{number}-" if searches[1:] else "", hit, i)
        for number, results in enumerate(searches, 1)
        for hit in results
        for i in range(len(hit.finds))
    ]
    with threads() as pool:
        cut = in_order(pool, lambda find: _crop(find[1], find[1].finds[find[2]]), finds)
        for (prefix, hit, i), outcome in zip(finds, cut, strict=True):
            if isinstance(outcome, bytes):
                yield prefix + _crop_name(hit, i), hit, outcome
            elif (note := f"No crop of {hit.path}: {outcome}.") not in notes:
                notes.append(note)


def _crop(hit: Hit, match: Match) -> bytes | str:
    """The PNG, or why there is none."""
    if hit.status in LACKS_ORIGINAL:
        return LACKS_ORIGINAL[hit.status]
    try:
        return png_file(Image.fromarray(read_picture(hit.path, match.box, hit.page, None).rgb))
    except PictureError as error:
        return str(error)


def _crop_name(hit: Hit, find: int) -> str:
    stem = os.fsencode(Path(hit.path).stem)[:LONGEST_STEM].decode(errors="ignore")
    page, further = f"-page{hit.page}" if hit.page else "", f"-find{find + 1}" if find else ""
    return f"{hit.rank:03}-{stem}{page}{further}.png"


def check_folder(folder: Path) -> None:
    """Refuse a folder for crops that cannot be one, before any work is done for it."""
    if os.path.lexists(folder) and not folder.is_dir():
        raise InputError(f"Cannot write crops to {folder}: it is not a folder.")


def write_crops(searches: Results | Iterable[Results], folder: PathLike) -> Listing:
    """Cut each find from its original into a folder. A row has the `crop` and its `path`."""
    check_folder(folder := Path(folder).expanduser())
    folder.mkdir(parents=True, exist_ok=True)
    written = Listing([])
    for name, hit, content in crops(searches, written.notes):
        write_file(folder / name, (".png",), content)
        written.append({"crop": str(folder / name), "path": hit.path, "page": hit.page})
    return written
