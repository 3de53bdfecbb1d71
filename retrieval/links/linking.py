"""Matching each new picture against its nearest, and storing the links."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from itertools import chain
from typing import Any

import networkx as nx
import numpy as np

from index.ingest.batches import store_each
from index.isolation import prestart, stop_idle_workers
from index.machine import cores
from index.parallel import in_order
from index.progress import Progress, counting
from index.store.links import CROWDED, LINKED, SURROUNDED, WAITING, Link, Pair
from index.store.store import Store
from index.vectors.searcher import Searcher
from retrieval.links.joining import scene_labels
from retrieval.links.judging import MatchResult
from retrieval.links.miniatures import Miniatures, make_miniatures
from retrieval.links.neighbours import MOST_SKIPPED, Job, Neighbourhood

CROWD = 3  # so many links among a picture's nearest may be crowding out others
FURTHER = 12  # pictures that it is then matched with,
MOST_JOINED = 16  # ... unless more than these are within two links of it
BATCH = 32  # pictures that share a scan of the signatures
MANY = 300  # pictures from which worker processes are worth the time to load compiled code
MOST_PAIRS = 100  # `compare` stops looking for a picture's edits once it has found so many

# The pictures to match, and those to skip for them, such as their known versions.
Family = tuple[list[int], list[int]]
StateOf = Callable[[MatchResult, MatchResult], int]  # from what was found, and what was known


def link_new_pictures(store: Store, searcher: Searcher, pool: Executor, progress: Progress) -> None:
    """Match the waiting pictures and store their links. A kill loses about a second's work."""
    waiting = store.links.pictures(WAITING)
    with _neighbourhood(store, searcher, searcher, len(waiting), pool, progress) as neighbourhood:

        def match(stage: str, families: list[Family], state_of: StateOf, **effort: Any) -> None:
            def explore(jobs: list[Job]) -> list[tuple[MatchResult, MatchResult]]:
                known = _known(store, jobs)
                found = neighbourhood.explore(
                    [replace(one, linked=known[one.picture].links, **effort) for one in jobs]
                )
                return [(one, known[one.picture]) for one in found]

            def put(results: tuple[MatchResult, MatchResult]) -> None:
                found, known = results
                store.links.set_state(found.picture, state_of(found, known))
                store.links.put(found.links.values(), map(found.pair, found.twins))
                store.links.put_leads(found.picture, found.leads)

            report = counting(progress, stage, sum(len(members) for members, _ in families))
            store_each(store, _explored(pool, explore, families), put, report)

        videos = [[frame.picture for frame in some] for some in store.videos.frames().values()]
        pictures = sorted(set(waiting).difference(*videos))
        match("Matching", [([one], [one]) for one in pictures], _state_at_first, enough=CROWD)
        unmatched = set(waiting).intersection
        if new := [(sorted(some), frames) for frames in videos if (some := unmatched(frames))]:
            match("Matching frames", new, lambda *_: LINKED)
        # A crowded picture is matched again, skipping its known versions, while that finds more.
        while crowded := set(store.links.pictures(CROWDED)):
            versions = [family for family in version_sets(store) if family & crowded]
            versions += [{picture} for picture in crowded.difference(*versions)]
            families = [(sorted(family & crowded), sorted(family)) for family in versions]
            match(
                "Matching further", families, lambda found, _: CROWDED if found.versions else LINKED
            )
        if families := _still_open(store, progress):
            match("Matching further", families, lambda *_: LINKED, count=FURTHER)


def _state_at_first(found: MatchResult, known: MatchResult) -> int:
    if len(found.versions | known.versions) >= CROWD:
        return CROWDED
    return SURROUNDED if len(found.links | known.links) >= CROWD else LINKED


def _still_open(store: Store, progress: Progress) -> list[Family]:
    """The surrounded pictures that more matching may join to others. The rest are marked linked.

    In a crowd of views, a picture's further neighbours are more of that crowd. But the nearest of a
    walk's frame are its own neighbours in time, which hide any other walk: so it looks past those.
    """
    surrounded, families = store.links.pictures(SURROUNDED), list[Family]()
    scenes = cache(partial(scene_labels, store))

    def sort(picture: int) -> None:
        near = {picture, *(link.other(picture) for link in store.links.around([picture]))}
        joined = {end for link in store.links.around(list(near)) for end in link[:2]}
        leads = {other for _, other, *_ in store.links.ties([picture])} - near
        if len(joined) > MOST_JOINED and (scenes()[list(leads)] == scenes()[picture]).all():
            store.links.set_state(picture, LINKED)
        else:
            families.append(([picture], sorted(near | (joined - leads))))

    store_each(store, surrounded, sort, counting(progress, "Preparing", len(surrounded)))
    return families


def link_across(
    store: Store, ours: Searcher, theirs: Searcher, pool: Executor, progress: Progress
) -> tuple[dict[Pair, Link], set[Pair]]:
    """The links and twins from our pictures to theirs, as pairs with our picture first."""
    found = {picture: MatchResult(picture) for picture in ours.pictures().tolist()}
    excluded, stage = {picture: [picture] for picture in found}, "Matching"
    with _neighbourhood(store, ours, theirs, len(found), pool, progress) as neighbourhood:
        while excluded:
            families, excluded = [([picture], known) for picture, known in excluded.items()], {}
            for done, more in enumerate(_explored(pool, neighbourhood.explore, families), 1):
                one = found[more.picture]
                one.links |= more.links
                one.twins |= more.twins
                if len(more.versions) >= CROWD and len(one.versions) < MOST_PAIRS:
                    excluded[one.picture] = [one.picture, *one.links.keys() | one.twins]
                progress(stage, done, len(families))
            stage = "Matching further"
    links = {
        (one.picture, other): link for one in found.values() for other, link in one.links.items()
    }
    return links, {(one.picture, other) for one in found.values() for other in one.twins}


@contextmanager
def _neighbourhood(
    store: Store, ours: Searcher, theirs: Searcher, count: int, pool: Executor, progress: Progress
) -> Iterator[Neighbourhood]:
    """A `Neighbourhood` for matching about `count` pictures, with workers if they are many."""
    if count >= MANY:
        prestart("retrieval.links.judging", cores())
    try:
        make_miniatures(store, pool, progress)
        yield Neighbourhood(ours, theirs, Miniatures(store, theirs.pictures()), count >= MANY)
    finally:
        stop_idle_workers()


def _explored[Result](
    pool: Executor, explore: Callable[[list[Job]], list[Result]], families: list[Family]
) -> Iterator[Result]:
    """Run `explore` in batches. Small families share one; a few pictures still use all cores."""
    small, large = list[Job](), list[list[Job]]()
    for members, known in families:
        excluded = np.array(known)
        jobs = [Job(picture, excluded) for picture in members]
        if len(known) > MOST_SKIPPED:
            large.append(jobs)
        else:
            small += jobs
    size = min(BATCH, sum(len(members) for members, _ in families) // (2 * cores()) + 1)
    batches = (
        run[start : start + size] for run in (small, *large) for start in range(0, len(run), size)
    )
    return chain.from_iterable(in_order(pool, explore, batches, 2 * cores()))


def _known(store: Store, jobs: list[Job]) -> dict[int, MatchResult]:
    """By picture, the links that it already has from the matching of other pictures."""
    known = {job.picture: MatchResult(job.picture) for job in jobs}
    for link in store.links.around(list(known)):
        for picture in known.keys() & {link.a, link.b} if link.bond != "stale" else ():
            known[picture].links[link.other(picture)] = link
    return known


def version_sets(store: Store) -> list[set[int]]:
    """The sets of pictures that are connected by being edits or twins of each other."""
    edits = [(link.a, link.b) for link in store.links.live("edit")]
    return list(nx.connected_components(nx.Graph(edits + store.links.twins())))
