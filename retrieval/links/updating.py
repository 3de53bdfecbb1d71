"""Bringing the links up to date."""

from collections.abc import Callable, Sequence

from index.kinds import Kind
from index.parallel import threads
from index.progress import Progress
from index.store.selection import EVERYTHING, Condition
from index.store.store import Store
from index.vectors.searcher import Searcher
from retrieval.links.groups import Groups, list_groups
from retrieval.links.linking import link_new_pictures


def update_links(
    store: Store,
    searcher: Callable[[], Searcher],
    progress: Progress,
    where: Condition = EVERYTHING,
    kinds: Sequence[Kind] = ("duplicate",),
) -> Groups:
    """Match the new pictures, confirm the duplicates among the `where` files, and group those."""
    with store.writing(progress), threads() as pool:
        link_new_pictures(store, searcher(), pool, progress)
        groups = list_groups(store, where, kinds, lambda files: files.confirm(pool, progress))
        if where == EVERYTHING:
            store.links.set_confirmed()
    return groups
