"""The public face of a collection."""

import builtins
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np

from index.database import AT_OR_UNDER, FORMAT_VERSION, bounds_of
from index.errors import InputError, PictureError
from index.scan import canonical, is_online, spellings
from index.store import Holding, Store
from retrieval.options import Options, PathLike, SearchOptions

if TYPE_CHECKING:  # the rest is imported where it is used, so that `info` and `list` start quickly
    import networkx as nx

    from index.corpus import Corpus
    from index.ingest import IndexReport, Progress
    from index.lookup import Lookup
    from index.pixels import Source
    from retrieval.groups import Group
    from retrieval.query import QuerySource
    from retrieval.results import Results

LONGEST_KEY = 4096  # bytes


def _quiet(stage: str, done: int, total: int) -> None:
    pass


class Collection:
    """A folder that holds the graphs and indexes of some pictures. Threads may share one.

    It is created if it does not exist, unless `create` is false.
    """

    def __init__(self, path: PathLike, *, create: bool = True) -> None:
        self.path = Path(os.fsdecode(canonical(path)))
        self._store = Store(self.path, create)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __len__(self) -> int:
        return int(self._store.value("SELECT count(*) FROM holdings"))

    def __repr__(self) -> str:
        return f"Collection({str(self.path)!r})"

    def close(self) -> None:
        self._store.close()
        self.__dict__.pop("_lookup", None)

    @cached_property
    def _lookup(self) -> "Lookup":
        from index.lookup import Lookup

        return Lookup(self._store)

    def index(
        self,
        *folders: PathLike,
        workers: int | None = None,
        prune: bool = False,
        model: PathLike | None = None,
        cluster: str | None = None,
        progress: "Progress" = _quiet,
    ) -> "IndexReport":
        """Bring these folders up to date, or all the known ones. Only what changed is read."""
        from index import admin
        from index.ingest import index_folders

        if workers is not None and workers < 1:
            raise InputError(f"workers must be 1 or more, not {workers}.")
        known = self._store.roots()
        roots = [checked_folder(folder, known) for folder in folders] or known
        if not roots:
            raise InputError(
                "This collection knows no folders yet. Name one: contourdb index FOLDER"
            )
        with self._store.writing():
            model, notes = self._model_for_writing(model)
            self._store.add_roots(roots)
            report = index_folders(self._store, roots, model, workers, cluster, progress)
            report.notes = notes
            report.pruned = admin.prune(self._store, roots) if prune else 0
        return report

    def _model_for_writing(self, chosen: PathLike | None) -> tuple[str | None, builtins.list[str]]:
        """A model that is asked for must load. A remembered one may be left out, with a note."""
        from index.model import load_model, model_setting

        remembered = self._store.setting("model")
        model = model_setting(chosen) if chosen else remembered
        try:
            if model:
                load_model(model)
        except InputError as error:
            if chosen:
                raise
            return None, [f"New pictures got no embedding; a later run will add them. {error}"]
        if model and model != remembered:
            self._store.set_setting("model", model)
        return model, []

    def add(self, image: "Source", key: str) -> None:
        """Store a picture that has no file, replacing any with this key."""
        from index.adding import add_picture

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
            add_picture(self._store, os.fsencode(key), image, self._model_for_writing(None)[0])

    def search(
        self, query: "QuerySource", top: int = 10, **options: Unpack[SearchOptions]
    ) -> "Results":
        """The best hits for a path, a file's bytes, a PIL image, an RGB array or strokes."""
        return next(search_collections([self], [query], top, **options))

    def search_many(
        self, queries: Iterable["QuerySource"], top: int = 10, **options: Unpack[SearchOptions]
    ) -> Iterator["Results"]:
        """Each query's hits, in order. The queries run side by side, one to a core."""
        return search_collections([self], queries, top, **options)

    def graph(self, path: PathLike, page: int | None = None) -> "nx.Graph[str]":
        """A stored picture's segments, structures and regions, with typed edges."""
        from retrieval.network import as_network

        held = self._held(path, page)
        return as_network(self._store.graph(held.picture), (held.width, held.height))

    def groups(
        self, *, update: bool = True, progress: "Progress" = _quiet
    ) -> builtins.list["Group"]:
        """Duplicates and pictures of one scene. `update` first matches the new pictures."""
        from index.parallel import threads
        from retrieval.groups import link_new_pictures, list_groups

        if update and self._store.value("SELECT 1 FROM contents WHERE live AND NOT linked"):
            with self._store.writing(), threads() as pool:
                link_new_pictures(self._store, corpus_of([self]), pool, progress)
        return list_groups(self._store)

    def sql(
        self,
        query: str,
        parameters: Sequence[object] | Mapping[str, object] = (),
        *,
        picture: PathLike | None = None,
        page: int | None = None,
    ) -> builtins.list[dict[str, Any]]:
        """Run a SELECT. With `picture`, the tables segments and adjacency hold that picture's."""
        from index.sql import run_query

        return run_query(
            self._store, query, parameters, self._held(picture, page) if picture else None
        )

    def info(self) -> dict[str, Any]:
        """Counts, folders, model and size on disk."""
        store = self._store
        states = dict(store.rows("SELECT state, count(*) FROM files GROUP BY state"))
        return {
            "path": str(self.path),
            "format": FORMAT_VERSION,
            "pictures": len(self),
            "graphs": store.value("SELECT count(*) FROM contents WHERE digest NOT NULL"),
            **{state: states.get(state, 0) for state in ("gone", "failed", "raw")},
            "model": store.setting("model"),
            "embeddings": store.value("SELECT count(*) FROM embeddings"),
            "links": store.value("SELECT count(*) FROM links"),
            "stored_bytes": store.stored_bytes(),
            "roots": [
                {"path": os.fsdecode(root), "offline": not is_online(root)}
                for root in store.roots()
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
        bounds = bounds_of(self._stored_path(under)) if under else ()
        scope = "path >= ? AND path < ?" if under else "true"
        if failed:
            sql = (
                f"SELECT path, reason FROM files WHERE state IN ('failed', 'raw') AND {scope} "
                "ORDER BY path"
            )
        else:
            sql = f"SELECT * FROM holdings WHERE {scope} ORDER BY path, page"
        rows = self._store.rows(f"{sql} LIMIT ? OFFSET ?", [*bounds, count, start])
        if failed:
            return [{"path": os.fsdecode(path), "reason": reason} for path, reason in rows]
        return [Holding(*row).row() for row in rows]

    def remove(self, *paths: PathLike) -> int:
        """Forget files, folders or keys, and delete their graphs. The files are not touched."""
        from index import admin

        return admin.remove(self._store, [self._stored_path(path) for path in paths])

    def relocate(self, old: PathLike, new: PathLike) -> int:
        """Record that a folder has moved. Returns how many paths changed."""
        from index import admin

        return admin.relocate(self._store, self._stored_path(old), canonical(new))

    def check(self, progress: "Progress" = _quiet) -> builtins.list[str]:
        """Read everything that is stored, and say what is damaged. An empty list means sound."""
        from index import admin

        return admin.check(self._store, progress)

    def rebuild(self, progress: "Progress" = _quiet) -> None:
        """Derive the faiss indexes again from SQLite. The originals are not needed."""
        from index import admin

        admin.rebuild(self._store, progress)

    def backup(self, target: PathLike) -> None:
        """Write a consistent copy to a new folder, even while the collection is being indexed."""
        from index import admin

        admin.backup(self._store, Path(os.fsdecode(canonical(target))))

    def merge(self, other: "Collection | PathLike", progress: "Progress" = _quiet) -> int:
        """Copy in another collection's pictures. Returns how many were new."""
        from index import admin

        path = other.path if isinstance(other, Collection) else Path(os.fsdecode(canonical(other)))
        with closing(Store(path, create=False)) as theirs:
            return admin.merge(self._store, theirs, progress)

    def _stored_path(self, path: PathLike) -> bytes:
        """A key, or a path as it is stored: as it was reached under its root, or else resolved."""
        absolute = spellings(path)[-1]
        if not os.fspath(path):
            raise InputError("The path is empty.")
        folder, name = os.path.split(absolute)
        sql = (
            "SELECT 1 FROM (SELECT path FROM files UNION ALL SELECT path FROM roots) "
            f"WHERE {AT_OR_UNDER} LIMIT 1"
        )
        if self._store.value("SELECT 1 FROM files WHERE path = ?", [os.fsencode(path)]):
            return os.fsencode(path)
        for spelling in (absolute, os.path.join(os.path.realpath(folder), name)):
            if self._store.value(sql, [*bounds_of(spelling), spelling]):
                return spelling
        return canonical(path)

    def _held(self, path: PathLike, page: int | None) -> Holding:
        for held in self._store.held_at(self._stored_path(path)):
            if page in (None, held.page or 1):
                return held
        raise InputError(
            f"{f'Page {page} of ' if page else ''}{os.fspath(path)} is not in the collection."
        )


def checked_folder(folder: PathLike, known: Sequence[bytes] = ()) -> bytes:
    """A folder's stored path. One that is known may be missing: it is then offline."""
    path = canonical(folder)
    if not os.fspath(folder) or (path not in known and not os.path.isdir(path)):
        problem = (
            "is a file: name the folder that holds it" if os.path.isfile(path) else "does not exist"
        )
        raise InputError(f"Cannot index {os.fspath(folder)}: it {problem}.")
    return path


def corpus_of(
    collections: Sequence[Collection], folders: Sequence[PathLike] | None = None
) -> "Corpus":
    from index.corpus import Corpus

    parts = [collection._lookup.snapshot() for collection in collections]
    if folders is None:
        return Corpus(parts)
    inside = [
        [np.concatenate(list(map(part.store.live, spellings(folder)))) for folder in folders]
        for part in parts
    ]
    for folder, *found in zip(folders, *inside, strict=True):
        if not any(map(len, found)) and not os.path.exists(canonical(folder)):
            raise InputError(
                f"{os.fspath(folder)} does not exist, and no stored picture is under it."
            )
    none = np.zeros(0, np.int64)
    return Corpus(
        [part.within(np.concatenate([none, *ids])) for part, ids in zip(parts, inside, strict=True)]
    )


def search_collections(
    collections: Sequence[Collection],
    queries: Iterable["QuerySource"],
    top: int = 10,
    *,
    on_error: Callable[[PictureError], None] | None = None,
    **options: Unpack[SearchOptions],
) -> Iterator["Results"]:
    """Each query's hits in several collections, as one ranking.

    A query that cannot be used raises PictureError, or is passed to `on_error` and skipped.
    """
    from retrieval.search import search_all

    chosen = Options(top, **options)
    if isinstance(queries, str | bytes | os.PathLike):
        raise InputError("Give a list of queries, or call `search` with one.")
    if not all(isinstance(collection, Collection) for collection in collections):
        raise InputError("Give a list of Collection objects.")
    models = [collection._store.setting("model") for collection in collections]
    for outcome in search_all(queries, chosen, corpus_of(collections, chosen.folders), models):
        if not isinstance(outcome, PictureError):
            yield outcome
        elif on_error:
            on_error(outcome)
        else:
            raise outcome
