"""The JSON API's routes for the collection as a whole."""

import os
import shlex

from fastapi import APIRouter

from index.errors import InputError
from index.surroundings import folded
from retrieval.collection import reads_words
from retrieval.display.terminal import printable
from retrieval.web.guard import UPLOAD_LIMIT
from retrieval.web.service import AsciiJson, Service, ServiceDep, outcome

MOST_FOLDERS = 200

router = APIRouter(prefix="/api")


@router.get("/info")
def info(service: ServiceDep) -> AsciiJson:
    """As `contourdb info`, with the upload limit in bytes."""
    return AsciiJson(service.collection.info() | {"upload_limit": UPLOAD_LIMIT})


@router.get("/status")
def status(service: ServiceDep) -> AsciiJson:
    """What the page polls for. `generation` changes with any write to the collection."""
    db, task = printable(shlex.quote(str(service.collection.path))), service.tasks.state()
    generation = service.generation()  # after the task, and before what it vouches for
    pictures, has_reader = service.cached(
        "status", lambda: (len(service.collection), _reads_words(service))
    )
    return AsciiJson(
        {
            "generation": generation,
            "pictures": pictures,
            "task": task,
            "upload_limit": UPLOAD_LIMIT,
            "to_index": f"contourdb index FOLDER --db {db}",
            "to_add_words": None if has_reader else f"contourdb index --model siglip2 --db {db}",
        }
    )


def _reads_words(service: Service) -> bool:
    try:
        return reads_words(service.collection)
    except InputError:  # the model's files are missing; the command that adds it fetches them
        return False


@router.post("/index")
def index(service: ServiceDep, wait: bool = True) -> AsciiJson:
    """Bring the folders up to date, as `contourdb index` does. /api/status has its progress."""
    return outcome(service.start_indexing(), wait, lambda notes: {"notes": notes})


@router.get("/folders")
def folders(service: ServiceDep, under: str = "") -> AsciiJson:
    """The indexed folders, and those in them whose path holds `under`, outermost first."""
    text, roots = folded(os.fsencode(under)), service.store.roots.all()
    tops = tuple(os.path.join(root, b"") for root in roots)
    inner = [
        folder for folder, name in service.folders() if text in name and folder.startswith(tops)
    ]
    inner.sort(key=lambda folder: (folder.count(os.fsencode(os.sep)), folder))
    names = map(os.fsdecode, dict.fromkeys([*roots, *inner[:MOST_FOLDERS]]))
    return AsciiJson([os.path.join(name, "") for name in names])
