"""The public face of a collection."""

import builtins
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from graphs.arrays import Longs
from index.errors import InputError, PictureError
from index.paths import as_path, canonical, is_inside, is_online, spellings
from index.progress import Progress, quiet
from index.store.store import Store, StoredPicture
from retrieval.options import Options, PathLike

if TYPE_CHECKING:  # the rest is imported where it is used, so that `info` and `list` start quickly
    import networkx as nx

    from index.decoding.reading import Source
    from index.ingest.pipeline import IndexReport
    from index.vectors.searcher import Searcher
    from index.vectors.snapshot import Snapshots
    from retrieval.links.groups import Groups
    from retrieval.query import QuerySource
    from retrieval.results import Results

LONGEST_KEY = 4096  # bytes


class Collection:
    """A folder that holds the graphs and indexes of some pictures. Threads may share one.

    It is created if it does not exist, unless `create` is false.
    """

    def __init__(self, path: PathLike, *, create: bool = True) -> None:
        self.path = as_path(path)
        self._store = Store(self.path, create)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        return len(self._store.holdings)

    def __repr__(self) -> str:
        return f"Collection({str(self.path)!r})"

    def close(self) -> None:
        self._store.close()
        self.__dict__.pop("_snapshots", None)

    @cached_property
    def _snapshots(self) -> "Snapshots":
        from index.vectors.snapshot import Snapshots

        return Snapshots(self._store)

    def index(
        self,
        *folders: PathLike,
        workers: int | None = None,
        prune: bool = False,
        model: PathLike | None = None,
        detail: bool | None = None,
        cluster: str | None = None,
        progress: Progress = quiet,
    ) -> "IndexReport":
        """Bring these folders up to date, or all the known ones. Only what changed is read."""
        from index.ingest.detail import choose_detail
        from index.ingest.embedding import choose_model
        from index.ingest.pipeline import index_folders
        from index.upkeep import edit

        if workers is not None and workers < 1:
            raise InputError(f"workers must be 1 or more, not {workers}.")
        known = self._store.roots.all()
        roots = [checked_folder(folder, known) for folder in folders] or known
        if not roots:
            raise InputError(
                "This collection knows no folders yet. Name one: contourdb index FOLDER"
            )
        with self._store.writing(progress):
            chosen, notes = choose_model(self._store, model)
            if detail is not None:
                choose_detail(self._store, roots, detail)
            self._store.roots.add(roots)
            report = index_folders(self._store, roots, chosen, workers, cluster, progress)
            report.notes += notes
            report.pruned = edit.prune(self._store, roots) if prune else 0
        return report

    def add(self, image: "Source", key: str) -> None:
        """Store a picture that has no file, replacing any with this key."""
        from index.ingest.adding import add_picture
        from index.ingest.embedding import choose_model

        if (
            not isinstance(key, str)
            or not key
            or os.path.isabs(key)
            or re.search("[\0\ud800-\udc7f\udd00-\udfff]", key)
            or len(key) > LONGEST_KEY
        ):
            raise InputError(
                f"A key must be text of 1 to {LONGEST_KEY} characters that is not an absolute path."
            )
        with self._store.writing():
            add_picture(self._store, os.fsencode(key), image, choose_model(self._store, None)[0])

    def search(self, query: "QuerySource" = None, top: int = 10, **options: Any) -> "Results":
        """The best hits for a path, a file's bytes, a PIL image, an RGB array or strokes.

        `words` go with it, or stand alone.
        """
        return next(search_collections([self], [query], top, **options))

    def search_many(
        self, queries: Iterable["QuerySource"], top: int = 10, **options: Any
    ) -> Iterator["Results"]:
        """Each query's hits, in order. The queries run side by side, one to a core."""
        return search_collections([self], queries, top, **options)

    def graph(self, path: PathLike, page: int | None = None) -> "nx.Graph[str]":
        """A stored picture's segments, structures and regions, with typed edges."""
        from retrieval.display.picture_graph import as_network

        stored = picture_at(self, path, page)
        return as_network(stored.graph(), stored.size)

    def groups(
        self,
        *,
        kind: str | None = None,
        under: PathLike | Sequence[PathLike] | None = None,
        update: bool = True,
        progress: Progress = quiet,
    ) -> "Groups":
        """Duplicates, edits and scenes. `update` first matches and compares the new pictures."""
        from index.parallel import threads
        from retrieval.links.groups import KINDS, list_groups
        from retrieval.links.linking import link_new_pictures

        if kind not in (None, *KINDS):
            raise InputError(f"kind must be one of {', '.join(KINDS)}, not {kind}.")
        store, folders = self._store, Options(under=under).folders
        _pictures_under([store], folders or [])
        scope = None if folders is None else [path for one in folders for path in spellings(one)]
        found = list_groups(store, scope)
        if update and found.waiting:
            with store.writing(progress), threads() as pool:
                link_new_pictures(store, searcher_of([self]), pool, progress)
                found = list_groups(store, scope, lambda files: files.confirm(pool, progress))
        found[:] = [group for group in found if kind in (None, group.kind)]
        return found

    def sql(
        self,
        query: str,
        parameters: Sequence[object] | Mapping[str, object] = (),
        *,
        picture: PathLike | None = None,
        page: int | None = None,
    ) -> builtins.list[dict[str, Any]]:
        """Run a SELECT. With `picture`, the tables segments and adjacency hold that picture's."""
        from index.store.sql import run_query

        return run_query(
            self._store, query, parameters, picture_at(self, picture, page) if picture else None
        )

    def info(self) -> dict[str, Any]:
        """Counts, folders, model and size on disk."""
        store = self._store
        states, model, detailed = (
            store.files.counts(),
            store.embeddings.model(),
            store.tiles.folders(),
        )
        return {
            "path": str(self.path),
            "format": store.format(),
            "pictures": len(self),
            "graphs": len(store.pictures),
            **{state: states.get(state, 0) for state in ("gone", "failed", "raw", "videos")},
            "model": model.source if model else None,
            "embeddings": len(store.embeddings),
            "tiles": len(store.tiles),
            "links": len(store.links),
            "stored_bytes": store.layout.stored_bytes(),
            "roots": [
                {
                    "path": os.fsdecode(root),
                    "offline": not is_online(root),
                    "detail": any(is_inside(root, one) for one in detailed),
                }
                for root in store.roots.all()
            ],
        }

    def list(
        self,
        *,
        failed: bool = False,
        under: PathLike | None = None,
        start: int = 0,
        count: int = -1,
    ) -> builtins.list[dict[str, Any]]:
        """The pictures in order of path; with `failed`, the unreadable files and why."""
        folder = self._store.stored_path(under) if under else None
        if failed:
            rows = self._store.files.unread(folder, start, count)
            return [{"path": os.fsdecode(row.path), "reason": row.reason} for row in rows]
        return [held.row() for held in self._store.holdings.under(folder, start, count)]

    def remove(self, *paths: PathLike) -> int:
        """Forget files, folders or keys, and delete their graphs. The files are not touched."""
        from index.upkeep import edit

        return edit.remove(self._store, [self._store.stored_path(path) for path in paths])

    def relocate(self, old: PathLike, new: PathLike) -> int:
        """Record that a folder has moved. Returns how many paths changed."""
        from index.upkeep import edit

        return edit.relocate(self._store, self._store.stored_path(old), canonical(new))

    def check(self, progress: Progress = quiet) -> builtins.list[str]:
        """Read everything that is stored, and say what is damaged. An empty list means sound."""
        from index.upkeep.check import check

        return check(self._store, progress)

    def rebuild(self, progress: Progress = quiet) -> None:
        """Derive the faiss indexes again from SQLite. The originals are not needed."""
        from index.upkeep.check import rebuild

        rebuild(self._store, progress)

    def backup(self, target: PathLike, progress: Progress = quiet) -> None:
        """Write a consistent copy to a new folder, even while the collection is being indexed."""
        from index.upkeep.backup import backup

        backup(self._store, as_path(target), progress)

    def merge(self, other: "Collection | PathLike", progress: Progress = quiet) -> int:
        """Copy in another collection's pictures. Returns how many were new."""
        from index.upkeep.merge import merge

        path = other.path if isinstance(other, Collection) else as_path(other)
        with closing(Store(path, create=False)) as theirs:
            return merge(self._store, theirs, progress)


def checked_folder(folder: PathLike, known: Sequence[bytes] = ()) -> bytes:
    """A folder's stored path. One that is known may be missing: it is then offline."""
    path = canonical(folder)
    if not os.fspath(folder) or (path not in known and not os.path.isdir(path)):
        problem = (
            "is a file: name the folder that holds it" if os.path.isfile(path) else "does not exist"
        )
        raise InputError(f"Cannot index {os.fspath(folder)}: it {problem}.")
    return path


def reads_words(collection: Collection) -> bool:
    from index.learned.encoder import Reader
    from index.learned.models import load_encoder

    model = collection._store.embeddings.model()
    return model is not None and isinstance(load_encoder(model, download=False), Reader)


def picture_at(collection: Collection, path: PathLike, page: int | None = None) -> StoredPicture:
    store = collection._store
    for held in store.holdings.at(store.stored_path(path)):
        if page in (None, held.page or 1):
            return StoredPicture(store, held)
    which = f"Page {page} of " if page else ""
    raise InputError(f"{which}{os.fspath(path)} is not in the collection.")


def picture_with_id(collection: Collection, picture: int) -> StoredPicture | None:
    """As a file holds it that can still be read, if there is any."""
    holdings = collection._store.holdings.of([picture])
    held = next((held for held in holdings if held.presence() == "present"), None)
    return StoredPicture(collection._store, held or holdings[0]) if holdings else None


def searcher_of(
    collections: Sequence[Collection], folders: Sequence[PathLike] | None = None
) -> "Searcher":
    from index.vectors.searcher import Searcher

    parts = [collection._snapshots.snapshot() for collection in collections]
    if folders is not None:
        inside = _pictures_under([part.store for part in parts], folders)
        parts = [part.within(ids) for part, ids in zip(parts, inside, strict=True)]
    return Searcher(parts)


def _pictures_under(stores: list[Store], folders: Sequence[PathLike]) -> list[Longs]:
    """In each store. A folder that holds none of them must exist, or it is a typing mistake."""
    inside = [
        [
            np.concatenate(list(map(store.holdings.pictures_under, spellings(folder))))
            for folder in folders
        ]
        for store in stores
    ]
    for folder, *found in zip(folders, *inside, strict=True):
        if not any(map(len, found)) and not os.path.exists(canonical(folder)):
            raise InputError(
                f"{os.fspath(folder)} does not exist, and no stored picture is under it."
            )
    return [np.concatenate([np.zeros(0, np.int64), *ids]) for ids in inside]


def search_collections(
    collections: Sequence[Collection],
    queries: Iterable["QuerySource"],
    top: int = 10,
    *,
    on_error: Callable[[PictureError], None] | None = None,
    **options: Any,
) -> Iterator["Results"]:
    """Each query's hits in several collections, as one ranking.

    A query that cannot be used raises PictureError, or is passed to `on_error` and skipped.
    """
    from retrieval.search.dispatch import search_all

    chosen = Options(top, **options)
    if isinstance(queries, str | bytes | os.PathLike):
        raise InputError("Give a list of queries, or call `search` with one.")
    if not all(isinstance(collection, Collection) for collection in collections):
        raise InputError("Give a list of Collection objects.")
    for outcome in search_all(queries, chosen, searcher_of(collections, chosen.folders)):
        if not isinstance(outcome, PictureError):
            yield outcome
        elif on_error:
            on_error(outcome)
        else:
            raise outcome
