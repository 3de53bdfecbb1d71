"""Matching each new picture against its nearest, and storing the links."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain

import networkx as nx
import numpy as np

from index.ingest.batches import store_each
from index.isolation import prestart, rest
from index.machine import cores
from index.parallel import in_order
from index.progress import Progress, counting
from index.store.links import CROWDED, LINKED, WAITING, Link, Pair
from index.store.store import Store
from index.vectors.searcher import Searcher
from retrieval.links.judging import Findings
from retrieval.links.miniatures import Miniatures, make_miniatures
from retrieval.links.neighbours import MOST_SKIPPED, Job, Neighbourhood

CROWD = 3  # edits among a picture's nearest, from which they may be hiding other links
BATCH = 32  # pictures that share a scan of the signatures
MANY = 300  # pictures for which workers repay their loading of the compiled code
MOST_PAIRS = 100  # edits, from which `compare` looks no further for a picture

Family = tuple[list[int], list[int]]  # pictures to explore, and all that are known to be their kin


def link_new_pictures(store: Store, searcher: Searcher, pool: Executor, progress: Progress) -> None:
    """A kill loses a second's work."""
    waiting = store.links.pictures(WAITING)
    with _neighbourhood(store, searcher, searcher, len(waiting), pool, progress) as neighbourhood:

        def match(stage: str, families: list[Family], least_kin: int) -> None:
            """A picture that finds so many kin may have more, and is left CROWDED."""

            def explore(jobs: list[Job]) -> list[Findings]:
                known = _known(store, jobs)
                found = neighbourhood.explore(
                    [replace(one, settled=known[one.picture].links.keys()) for one in jobs]
                )
                for one in found if least_kin > 1 else ():
                    one.links |= known[one.picture].links
                return found

            def put(found: Findings) -> None:
                store.links.set_state(
                    found.picture, CROWDED if len(found.kin) >= least_kin else LINKED
                )
                store.links.put(found.links.values(), map(found.pair, found.twins))
                store.links.put_leads(found.picture, found.leads)

            report = counting(progress, stage, sum(len(members) for members, _ in families))
            store_each(store, _explored(pool, explore, families), put, report)

        match("Matching", [([picture], [picture]) for picture in waiting], CROWD)
        # A crowded picture looks again, past all its kin, for as long as that finds it more.
        while crowded := set(store.links.pictures(CROWDED)):
            kin = [family for family in kin_sets(store) if family & crowded]
            kin += [{picture} for picture in crowded.difference(*kin)]
            match(
                "Matching further",
                [(sorted(family & crowded), sorted(family)) for family in kin],
                1,
            )


def link_across(
    store: Store, ours: Searcher, theirs: Searcher, pool: Executor, progress: Progress
) -> tuple[dict[Pair, Link], set[Pair]]:
    """The links and twins from our pictures to theirs, by our picture and then theirs."""
    found = {picture: Findings(picture) for picture in ours.pictures().tolist()}
    barred, stage = {picture: [picture] for picture in found}, "Matching"
    with _neighbourhood(store, ours, theirs, len(found), pool, progress) as neighbourhood:
        while barred:
            families, barred = [([picture], known) for picture, known in barred.items()], {}
            for done, more in enumerate(_explored(pool, neighbourhood.explore, families), 1):
                one = found[more.picture]
                one.links |= more.links
                one.twins |= more.twins
                if len(more.kin) >= CROWD and len(one.kin) < MOST_PAIRS:
                    barred[one.picture] = [one.picture, *one.links.keys() | one.twins]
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
    """For exploring about so many pictures."""
    if count >= MANY:
        prestart("retrieval.links.judging", cores())
    try:
        make_miniatures(store, pool, progress)
        yield Neighbourhood(ours, theirs, Miniatures(store, theirs.pictures()), count >= MANY)
    finally:
        rest()


def _explored(
    pool: Executor, explore: Callable[[list[Job]], list[Findings]], families: list[Family]
) -> Iterator[Findings]:
    """Small families share batches. A few pictures are still spread over the cores."""
    small, large = list[Job](), list[list[Job]]()
    for members, known in families:
        barred = np.array(known)
        jobs = [Job(picture, barred) for picture in members]
        if len(known) > MOST_SKIPPED:
            large.append(jobs)
        else:
            small += jobs
    size = min(BATCH, sum(len(members) for members, _ in families) // (2 * cores()) + 1)
    batches = (
        run[start : start + size] for run in (small, *large) for start in range(0, len(run), size)
    )
    return chain.from_iterable(in_order(pool, explore, batches, 2 * cores()))


def _known(store: Store, jobs: list[Job]) -> dict[int, Findings]:
    """What the other ends of their links have found."""
    known = {job.picture: Findings(job.picture) for job in jobs}
    for link in store.links.around(list(known)):
        for picture in known.keys() & {link.a, link.b} if link.bond != "stale" else ():
            known[picture].links[link.other(picture)] = link
    return known


def kin_sets(store: Store) -> list[set[int]]:
    """Pictures that are joined by edits, or by looking like one frame."""
    edits = [(link.a, link.b) for link in store.links.live("edit")]
    return list(nx.connected_components(nx.Graph(edits + store.links.twins())))
