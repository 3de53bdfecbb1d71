"""Search folders of pictures with a photo, part of a photo, or a drawing.

The names below are the public API. Each is imported when first used, to keep start-up quick.
"""

import os
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from index.errors import CollectionError, ContourdbError, DamageError, InputError, PictureError
    from index.ingest.report import IndexReport
    from retrieval.collection import Collection, search_collections
    from retrieval.display.finds import as_coco, write_crops
    from retrieval.display.picture_graph import picture_graph
    from retrieval.evaluation import evaluate
    from retrieval.links.groups import Group
    from retrieval.motifs.listing import Motif
    from retrieval.options import Strokes
    from retrieval.results import Hit, Match, Results
    from retrieval.search.answering import match

_NAMES_BY_MODULE = {
    "index.errors": "CollectionError ContourdbError DamageError InputError PictureError",
    "index.ingest.report": "IndexReport",
    "retrieval.collection": "Collection search_collections",
    "retrieval.display.finds": "as_coco write_crops",
    "retrieval.evaluation": "evaluate",
    "retrieval.links.groups": "Group",
    "retrieval.display.picture_graph": "picture_graph",
    "retrieval.motifs.listing": "Motif",
    "retrieval.options": "Strokes",
    "retrieval.search.answering": "match",
    "retrieval.results": "Hit Match Results",
}

__all__ = [
    "Collection",
    "CollectionError",
    "ContourdbError",
    "DamageError",
    "Group",
    "Hit",
    "IndexReport",
    "InputError",
    "Match",
    "Motif",
    "PictureError",
    "Results",
    "Strokes",
    "as_coco",
    "evaluate",
    "match",
    "picture_graph",
    "search_collections",
    "write_crops",
]


def _require_our_packages() -> None:
    """Refuse to load if a user's index.py or graphs.py shadows our package and would be run."""
    for name in ("graphs", "index"):
        ours = os.path.join(os.path.dirname(os.path.dirname(__file__)), name, "__init__.py")
        found = getattr(find_spec(name), "origin", None)
        if found and os.path.realpath(found) != os.path.realpath(ours):
            raise ImportError(
                f"{found} is in the way of contourdb's own package {name!r}. "
                "Rename it, or move it out of the folder of the script that you run."
            )


_require_our_packages()


def __getattr__(name: str) -> object:
    for module, names in _NAMES_BY_MODULE.items():
        if name in names.split():
            return getattr(import_module(module), name)
    raise AttributeError(f"module 'retrieval' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
