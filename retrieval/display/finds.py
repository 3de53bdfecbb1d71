"""Handing finds on to other programs: as COCO boxes, or cut from the originals."""

import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from index.decoding.reading import read_picture
from index.errors import InputError, PictureError
from index.moments import shown_place, stored_page
from index.parallel import in_order, threads
from retrieval.display.export import png_file, write_file
from retrieval.display.svg import CREATOR_TAG
from retrieval.display.terminal import say
from retrieval.motifs.listing import Motif, Motifs
from retrieval.parts import Part
from retrieval.results import Hit, Results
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


Found = Results | Iterable[Results] | Motifs
Box = tuple[int, int, int, int]


class _Boxed(NamedTuple):
    """A hit, or a picture that has a motif."""

    path: str
    page: int | None
    width: int
    height: int
    status: str
    finds: list[tuple[Box, dict[str, Any]]]  # each with what COCO is told of it


class _Category(NamedTuple):
    number: int
    name: str
    kind: str
    prefix: str  # of its crops' names
    pictures: list[_Boxed]


def _categories(found: Found) -> list[_Category]:
    if isinstance(found, Motifs):
        return [
            _Category(
                one.number, f"motif {one.number}", "motif", f"motif{one.number}-", _of_motif(one)
            )
            for one in found
        ]
    searches = [found] if isinstance(found, Results) else list(found)
    return [
        _Category(
            number,
            hits.query,
            hits.mode,
            f"{number}-" if searches[1:] else "",
            list(map(_of_hit, hits)),
        )
        for number, hits in enumerate(searches, 1)
    ]


def _of_hit(hit: Hit) -> _Boxed:
    finds = [
        (one.box, {"score": one.score, "confident": one.confident, "example": hit.example})
        for one in hit.finds
    ]
    return _Boxed(
        hit.path, stored_page(hit.page, hit.time), hit.width, hit.height, hit.status, finds
    )


def _of_motif(motif: Motif) -> list[_Boxed]:
    pictures: dict[tuple[str, int | None], _Boxed] = {}
    for row in motif.finds:
        boxed = _Boxed(row["path"], row["page"], row["width"], row["height"], row["status"], [])
        boxed = pictures.setdefault((boxed.path, boxed.page), boxed)
        boxed.finds.append((tuple(row["box"]), {"score": row["score"]}))
    return list(pictures.values())


def as_coco(searches: Found) -> dict[str, Any]:
    """A COCO detection data set of the finds. Each search or motif is a category."""
    images: dict[tuple[str, int | None], dict[str, Any]] = {}
    categories, annotations = [], list[dict[str, Any]]()
    for category in _categories(searches):
        categories.append(
            {"id": category.number, "name": category.name, "supercategory": category.kind}
        )
        for one in category.pictures:
            image = {"id": len(images) + 1, "file_name": one.path, **shown_place(one.page)}
            image |= {"width": one.width, "height": one.height}
            ids = {"image_id": images.setdefault((one.path, one.page), image)["id"]}
            ids |= {"category_id": category.number}
            for box, facts in one.finds:
                annotations.append({"id": len(annotations) + 1} | ids | _annotation(box) | facts)
    return {
        "info": {"description": CREATOR_TAG},
        "licenses": [],
        "categories": categories,
        "images": list(images.values()),
        "annotations": annotations,
    }


def write_coco(path: Path, searches: Found) -> None:
    content = as_coco(searches)
    write_file(path, COCO_TYPES, json.dumps(content).encode())
    say(f"Wrote {counted(len(content['annotations']), 'find')} to {path}.")


def _annotation(box: Box) -> dict[str, Any]:
    x0, y0, x1, y1 = box
    return {
        "bbox": [x0, y0, x1 - x0, y1 - y0],
        "area": (x1 - x0) * (y1 - y0),
        "segmentation": [[x0, y0, x1, y0, x1, y1, x0, y1]],
        "iscrowd": 0,
    }


def crops(searches: Found, notes: list[str]) -> Iterator[tuple[str, _Boxed, bytes]]:
    """Each find as a file name and a PNG at its original's resolution. `notes` gains the rest."""
    finds = [
        (category.prefix + _crop_name(picture, rank, place), picture, box)
        for category in _categories(searches)
        for rank, picture in enumerate(category.pictures, 1)
        for place, (box, _) in enumerate(picture.finds)
    ]
    with threads() as pool:
        cut = in_order(pool, lambda find: _crop(*find[1:]), finds)
        for (name, picture, _), outcome in zip(finds, cut, strict=True):
            if isinstance(outcome, bytes):
                yield name, picture, outcome
            elif (note := f"No crop of {picture.path}: {outcome}.") not in notes:
                notes.append(note)


def _crop(picture: _Boxed, box: Box) -> bytes | str:
    """The PNG, or why there is none."""
    if picture.status in LACKS_ORIGINAL:
        return LACKS_ORIGINAL[picture.status]
    try:
        return png_file(Image.fromarray(read_picture(picture.path, box, picture.page, None).rgb))
    except PictureError as error:
        return str(error)


def _crop_name(picture: _Boxed, rank: int, find: int) -> str:
    stem = os.fsencode(Path(picture.path).stem)[:LONGEST_STEM].decode(errors="ignore")
    page = Part(None, page=picture.page).suffix.replace("#", "-").replace("=", "")
    return f"{rank:03}-{stem}{page}{f'-find{find + 1}' if find else ''}.png"


def check_folder(folder: Path) -> None:
    """Refuse a folder for crops that cannot be one, before any work is done for it."""
    if os.path.lexists(folder) and not folder.is_dir():
        raise InputError(f"Cannot write crops to {folder}: it is not a folder.")


def write_crops(searches: Found, folder: PathLike) -> Listing:
    """Cut each find from its original into a folder. A row has the `crop` and its `path`."""
    check_folder(folder := Path(folder).expanduser())
    folder.mkdir(parents=True, exist_ok=True)
    written = Listing([])
    for name, hit, content in crops(searches, written.notes):
        write_file(folder / name, (".png",), content)
        written.append({"crop": str(folder / name), "path": hit.path, **shown_place(hit.page)})
    return written
