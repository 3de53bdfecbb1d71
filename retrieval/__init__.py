"""Search folders of pictures with a photo, part of a photo, or a drawing.

The names below are the public API. Each is imported when first used, to keep start-up quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from index.errors import CollectionError, ContourdbError, DamageError, InputError, PictureError
    from index.ingest import IndexReport
    from retrieval.collection import Collection, search_collections
    from retrieval.evaluation import evaluate
    from retrieval.groups import Group
    from retrieval.network import picture_graph
    from retrieval.options import Strokes
    from retrieval.pair import match
    from retrieval.results import Hit, Match, Results

_HOMES = {
    "index.errors": "CollectionError ContourdbError DamageError InputError PictureError",
    "index.ingest": "IndexReport",
    "retrieval.collection": "Collection search_collections",
    "retrieval.evaluation": "evaluate",
    "retrieval.groups": "Group",
    "retrieval.network": "picture_graph",
    "retrieval.options": "Strokes",
    "retrieval.pair": "match",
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
    "PictureError",
    "Results",
    "Strokes",
    "evaluate",
    "match",
    "picture_graph",
    "search_collections",
]


def __getattr__(name: str) -> object:
    for home, names in _HOMES.items():
        if name in names.split():
            return getattr(import_module(home), name)
    raise AttributeError(f"module 'retrieval' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
