"""Matching each new picture against its nearest, and storing the links."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain

import networkx as nx
import numpy as np

from index.ingest.batches import store_each
from index.isolation import prestart, stop_idle_workers
from index.machine import cores
from index.parallel import in_order
from index.progress import Progress, counting
from index.store.links import CROWDED, LINKED, WAITING, Link, Pair
from index.store.store import Store
from index.vectors.searcher import Searcher
from retrieval.links.judging import MatchResult
from retrieval.links.miniatures import Miniatures, make_miniatures
from retrieval.links.neighbours import MOST_SKIPPED, Job, Neighbourhood

CROWD = 3  # so many edits among a picture's nearest may be crowding out other links
BATCH = 32  # pictures that share a scan of the signatures
MANY = 300  # pictures from which worker processes are worth the time to load compiled code
MOST_PAIRS = 100  # `compare` stops looking for a picture's edits once it has found so many

# The pictures to match, and all the pictures that are known to be versions of them.
Family = tuple[list[int], list[int]]


def link_new_pictures(store: Store, searcher: Searcher, pool: Executor, progress: Progress) -> None:
    """Match the waiting pictures and store their links. A kill loses about a second's work."""
    waiting = store.links.pictures(WAITING)
    with _neighbourhood(store, searcher, searcher, len(waiting), pool, progress) as neighbourhood:

        def match(stage: str, families: list[Family], least_versions: int) -> None:
            """Match and store. A picture with `least_versions` or more found is left CROWDED."""

            def explore(jobs: list[Job]) -> list[MatchResult]:
                known = _known(store, jobs)
                found = neighbourhood.explore(
                    [replace(one, linked=known[one.picture].links.keys()) for one in jobs]
                )
                for one in found if least_versions > 1 else ():
                    one.links |= known[one.picture].links
                return found

            def put(found: MatchResult) -> None:
                store.links.set_state(
                    found.picture, CROWDED if len(found.versions) >= least_versions else LINKED
                )
                store.links.put(found.links.values(), map(found.pair, found.twins))
                store.links.put_leads(found.picture, found.leads)

            report = counting(progress, stage, sum(len(members) for members, _ in families))
            store_each(store, _explored(pool, explore, families), put, report)

        match("Matching", [([picture], [picture]) for picture in waiting], CROWD)
        # A crowded picture is matched again, skipping its known versions, while that finds more.
        while crowded := set(store.links.pictures(CROWDED)):
            versions = [family for family in version_sets(store) if family & crowded]
            versions += [{picture} for picture in crowded.difference(*versions)]
            match(
                "Matching further",
                [(sorted(family & crowded), sorted(family)) for family in versions],
                1,
            )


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


def _explored(
    pool: Executor, explore: Callable[[list[Job]], list[MatchResult]], families: list[Family]
) -> Iterator[MatchResult]:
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
