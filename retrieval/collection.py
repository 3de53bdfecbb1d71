"""`Collection`, the public class for indexing, searching and maintaining a set of pictures."""

import builtins
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import cached_property, partial
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

from index.errors import InputError, PictureError
from index.kinds import Kinds, checked_kinds
from index.moments import place_name
from index.paths import as_path, canonical, checked_folder, is_inside, is_online
from index.progress import Progress, quiet
from index.store.selection import LISTED
from index.store.store import Store, StoredPicture
from retrieval.display.terminal import report_notes
from retrieval.links import walking
from retrieval.motifs.listing import Motifs, detail_notes, list_motifs
from retrieval.options import Options
from retrieval.parts import name_of, page_of
from retrieval.scope import ALL_PICTURES, Listing, PathLike, Scope
from retrieval.values import Time, parse_time

if TYPE_CHECKING:  # the rest is imported where it is used, so that `info` and `list` start quickly
    import networkx as nx

    from graphs.arrays import Floats
    from index.decoding.reading import Source
    from index.ingest.report import IndexReport
    from index.vectors.searcher import Searcher
    from index.vectors.snapshot import Snapshots
    from retrieval.links.groups import Groups
    from retrieval.links.pairs import Pairs
    from retrieval.query import QuerySource
    from retrieval.results import Results
    from retrieval.search.answering import Watcher

MOST_NEAREST = 1000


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
    def _snapshots(self) -> Snapshots:
        from index.vectors.snapshot import Snapshots

        return Snapshots(self._store)

    def index(
        self,
        *folders: PathLike,
        workers: int | None = None,
        prune: bool = False,
        model: PathLike | None = None,
        detail: bool | None = None,
        video: bool | None = None,
        cluster: str | None = None,
        progress: Progress = quiet,
    ) -> IndexReport:
        """Bring these folders up to date, or all the known ones. Only what changed is read."""
        from index.ingest.run import index_folders

        if workers is not None and workers < 1:
            raise InputError(f"workers must be 1 or more, not {workers}.")
        known = self._store.roots.all()
        roots = [checked_folder(folder, known) for folder in folders] or known
        if not roots:
            raise InputError(
                "This collection knows no folders yet. Name one: contourdb index FOLDER"
            )
        with self._store.writing(progress):
            report = index_folders(
                self._store, roots, model, detail, video, workers, cluster, progress
            )
            if prune:
                from index.upkeep import edit

                report.pruned = edit.prune(self._store, roots)
        return report

    def add(self, image: Source, key: str, *, taken: Time | None = None, data: Any = None) -> None:
        """Store a picture that has no file, replacing any with this key.

        `data` is anything that JSON can hold, such as a pose. Hits return it.
        """
        from index.ingest.adding import add_picture

        add_picture(
            self._store, key, image, None if taken is None else parse_time(taken, "taken"), data
        )

    def search(self, query: QuerySource = None, top: int = 10, **options: Any) -> Results:
        """The best hits for a path, a key, a file's bytes, a PIL image, an RGB array or strokes.

        The options `words` and `like` can be combined with the query, or given without one.
        """
        return next(search_collections([self], [query], top, **options))

    def search_many(
        self, queries: Iterable[QuerySource], top: int = 10, **options: Any
    ) -> Iterator[Results]:
        """Each query's hits, in order. The queries run in parallel, one to a core."""
        return search_collections([self], queries, top, **options)

    def embeddings(self, **filters: Any) -> tuple[builtins.list[str], Floats]:
        """The pictures' names in order of path, and the model's unit vector for each, as rows.

        A page of a file with several is named `PATH#page=N`.
        """
        import numpy as np

        store, scope = self._store, Scope(**filters)
        if store.embeddings.model() is None:
            raise InputError("This collection has no model. Add one: contourdb index --model NAME")
        scope.check_paths([store])
        chosen = store.holdings.chosen(scope.condition(store))
        vectors = store.embeddings.of([held.picture for held in chosen])
        chosen = [held for held in chosen if held.picture in vectors]
        rows = np.array([vectors[held.picture] for held in chosen], np.float32)
        return list(map(name_of, chosen)), rows if chosen else rows.reshape(0, 0)

    def graph(self, path: PathLike, page: int | None = None) -> nx.Graph[str]:
        """A stored picture's segments, structures and regions, with typed edges."""
        from retrieval.display.picture_graph import as_network

        stored = picture_at(self, path, page)
        return as_network(stored.graph(), stored.size)

    def groups(
        self, *, kind: Kinds = None, update: bool = True, progress: Progress = quiet, **filters: Any
    ) -> Groups:
        """The groups of duplicates, edits and scenes. `update` first matches any new pictures."""
        from retrieval.links.groups import list_groups
        from retrieval.links.updating import update_links

        store, scope, kinds = self._store, Scope(**filters), checked_kinds(kind)
        scope.check_paths([store])
        found = list_groups(store, where := scope.condition(store), kinds, writes=update)
        if update and found.waiting:
            found = update_links(store, partial(searcher_of, [self]), progress, where, kinds)
        found.notes = scope.notes([store])
        return found

    def motifs(self, *, update: bool = True, progress: Progress = quiet, **filters: Any) -> Motifs:
        """The things that recur in different pictures. `update` first matches any new pictures."""
        store, scope = self._store, Scope(**filters)
        scope.check_paths([store])
        if update:
            bring_motifs_up_to_date(self, progress)
        found = list_motifs(store, where := scope.condition(store))
        found.notes = scope.notes([store]) + detail_notes(store, where)
        return found

    def related(
        self,
        path: PathLike,
        hops: int = 1,
        *,
        page: int | None = None,
        update: bool = True,
        progress: Progress = quiet,
    ) -> builtins.list[dict[str, Any]]:
        """A picture's copies, edits and other views, within `hops` links, and its motifs' finds."""
        if not isinstance(hops, Integral) or hops < 1:
            raise InputError(f"hops must be a whole number from 1, not {hops}.")
        start = picture_at(self, path, page).held
        if update:
            bring_graph_up_to_date(self, progress)
        return walking.related(self._store, start, hops)

    def route(
        self, a: PathLike, b: PathLike, *, update: bool = True, progress: Progress = quiet
    ) -> builtins.list[dict[str, Any]]:
        """The overlapping views that lead from one picture to the other. Empty if none do."""
        start, end = picture_at(self, a).held, picture_at(self, b).held
        if update:
            bring_links_up_to_date(self, progress)
        return walking.route(self._store, start, end)

    def network(
        self, *, kind: Kinds = None, update: bool = True, progress: Progress = quiet, **filters: Any
    ) -> nx.Graph[str]:
        """A graph of the pictures, named by path and with their dates and places, and links."""
        from retrieval.links.network import add_motifs, network

        scope, kinds = Scope(**filters), checked_kinds(kind)
        scope.check_paths([self._store])
        if update:
            bring_graph_up_to_date(self, progress)
        graph = network(self._store, where := scope.condition(self._store), kinds)
        if kind is None:
            add_motifs(graph, self._store, where)
        if notes := scope.notes([self._store]):
            graph.graph["notes"] = "\n".join(notes)
        return graph

    def pairs(
        self, nearest: int, *, update: bool = True, progress: Progress = quiet, **filters: Any
    ) -> Pairs:
        """Each picture with its `nearest` likeliest overlaps, for COLMAP or hloc to match."""
        from retrieval.links.pairs import nearest_pairs

        if not isinstance(nearest, Integral) or not 1 <= nearest <= MOST_NEAREST:
            raise InputError(
                f"nearest must be a whole number from 1 to {MOST_NEAREST:,}, not {nearest}."
            )
        (scope := Scope(**filters)).check_paths([self._store])
        if update:
            bring_links_up_to_date(self, progress)
        searcher = searcher_of([self], scope)
        return nearest_pairs(self._store, searcher, scope.condition(self._store), int(nearest))

    def compare(
        self,
        a: PathLike,
        b: PathLike,
        *,
        kind: Kinds = None,
        missing: bool = False,
        progress: Progress = quiet,
    ) -> Listing:
        """Index two folders, and list the pairs between them, or the files that `b` lacks."""
        from retrieval.links.comparing import compare, two_folders

        kinds, folders = checked_kinds(kind), two_folders(a, b)
        if missing and kind is not None:
            raise InputError("What is missing is what has no duplicate: leave out the kind.")
        with self._store.writing(progress):
            report = self.index(a, b, progress=progress)
            found = compare(self._store, self._snapshots, folders, progress)
        if missing:
            return Listing(found.missing(progress), report_notes(report))
        pairs = (row for row in found.pairs() if row["kind"] in kinds)
        return Listing(pairs, report_notes(report) + found.skipped_notes())

    def sql(
        self,
        query: str,
        parameters: Sequence[object] | Mapping[str, object] = (),
        *,
        picture: PathLike | None = None,
        page: int | None = None,
    ) -> builtins.list[dict[str, Any]]:
        """Run a SELECT. `picture` fills the tables segments, adjacency and structures."""
        from index.store.sql import run_query

        return run_query(
            self._store, query, parameters, picture_at(self, picture, page) if picture else None
        )

    def info(self) -> dict[str, Any]:
        """The collection's counts, folders, model and size on disk."""
        store = self._store
        states, model, detailed = (
            store.files.counts(),
            store.embeddings.model(),
            store.detailed.all(),
        )
        return {
            "path": str(self.path),
            "format": store.format(),
            "pictures": len(self),
            "graphs": len(store.pictures),
            **{state: states.get(state, 0) for state in ("gone", "failed", "raw", "videos")},
            "archives": states.get("archives", 0),
            "model": model.source if model else None,
            "embeddings": len(store.embeddings),
            "frames": sum(map(len, store.videos.frames().values())),
            "tiles": len(store.tiles),
            "links": len(store.links),
            "unerased": store.layout.erasure.exists(),
            "stored_bytes": store.layout.stored_bytes(),
            "roots": [
                {
                    "path": os.fsdecode(root),
                    "offline": not is_online(root),
                    "detail": any(is_inside(root, one) for one in detailed),
                    "video": not any(is_inside(root, one) for one in store.videoless.all()),
                }
                for root in store.roots.all()
            ],
        }

    def list(
        self, *, failed: bool = False, start: int = 0, count: int = -1, **filters: Any
    ) -> Listing:
        """The pictures in order of path; with `failed`, the unreadable files and why."""
        store, scope = self._store, Scope(**filters)
        if failed:
            if scope.condition(store) != (where := scope.by_path(store)):
                raise InputError("A file that could not be read has only its path to go by.")
            rows = store.files.unread(where, start, count)
            return Listing({"path": os.fsdecode(row.path), "reason": row.reason} for row in rows)
        Scope(exclude=scope.exclude).check_paths([store])
        chosen = store.holdings.chosen(scope.condition(store) & LISTED, start, count)
        notes = [*Scope(under=scope.under).mistaken_paths([store]), *scope.notes([store])]
        return Listing((held.listed() for held in chosen), notes)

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

    def merge(self, other: Collection | PathLike, progress: Progress = quiet) -> int:
        """Copy in another collection's pictures. Returns how many were new."""
        from index.upkeep.merge import merge

        path = other.path if isinstance(other, Collection) else as_path(other)
        with closing(Store(path, create=False)) as theirs:
            return merge(self._store, theirs, progress)


def store_of(collection: Collection) -> Store:
    return collection._store


def bring_links_up_to_date(collection: Collection, progress: Progress) -> None:
    if not collection._store.links.are_current():
        from retrieval.links.updating import update_links

        update_links(collection._store, partial(searcher_of, [collection]), progress)


def bring_motifs_up_to_date(collection: Collection, progress: Progress) -> None:
    bring_links_up_to_date(collection, progress)
    if not (store := collection._store).motifs.are_current():
        from retrieval.motifs.updating import update_motifs

        with store.writing(progress):
            update_motifs(store, searcher_of([collection]), progress)


def bring_graph_up_to_date(collection: Collection, progress: Progress) -> None:
    """The links, and the motifs too once they have been asked for."""
    wanted = collection._store.motifs.are_wanted()
    (bring_motifs_up_to_date if wanted else bring_links_up_to_date)(collection, progress)


def reads_words(collection: Collection) -> bool:
    from index.learned.encoder import Reader
    from index.learned.models import load_encoder

    model = collection._store.embeddings.model()
    return model is not None and isinstance(load_encoder(model, download=False), Reader)


def picture_at(collection: Collection, path: PathLike, page: int | None = None) -> StoredPicture:
    store = collection._store
    part = page_of(path, lambda name: store.named(name, None))
    if stored := store.named(part.whole, page := part.page or page):
        return stored
    which = f", {place_name(page)}," if page else ""
    raise InputError(f"{os.fspath(part.whole)}{which} is not in the collection.")


def searcher_of(collections: Sequence[Collection], scope: Scope = ALL_PICTURES) -> Searcher:
    from index.vectors.searcher import Searcher

    scope.check_paths([collection._store for collection in collections])
    return Searcher([one._snapshots.held_to(scope.condition(one._store)) for one in collections])


def search_collections(
    collections: Sequence[Collection],
    queries: Iterable[QuerySource],
    top: int = 10,
    *,
    on_error: Callable[[PictureError], None] | None = None,
    **options: Any,
) -> Iterator[Results]:
    """Each query's hits in several collections, as one ranking.

    A query that cannot be used raises PictureError, or is passed to `on_error` and skipped.
    """
    if isinstance(queries, str | bytes | os.PathLike):
        raise InputError("Give a list of queries, or call `search` with one.")
    if not all(isinstance(collection, Collection) for collection in collections):
        raise InputError("Give a list of Collection objects.")
    for outcome in outcomes(collections, queries, Options(top, **options)):
        if not isinstance(outcome, PictureError):
            yield outcome
        elif on_error:
            on_error(outcome)
        else:
            raise outcome


def outcomes(
    collections: Sequence[Collection],
    queries: Iterable[QuerySource],
    options: Options,
    watcher: Watcher | None = None,
) -> Iterator[Results | PictureError]:
    from retrieval.search.answering import search_all

    notes = options.notes([collection._store for collection in collections])
    for outcome in search_all(queries, options, searcher_of(collections, options), watcher):
        if not isinstance(outcome, PictureError):
            outcome.notes += notes
        yield outcome
