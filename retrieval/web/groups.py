"""The JSON API's routes for groups."""

from typing import Any

from fastapi import APIRouter, Response

from index.kinds import Kind
from index.progress import Progress
from retrieval.collection import bring_links_up_to_date
from retrieval.display.groups import HEADINGS, readable, summary
from retrieval.display.terminal import path_line
from retrieval.links.groups import Group, Groups
from retrieval.web.service import AsciiJson, Count, Filters, ServiceDep, Start, download, shown

RECHECKED = 100  # left-out files that are looked for again before a cached list is reused

router = APIRouter(prefix="/api")


@router.get("/groups")
def groups(
    service: ServiceDep,
    filters: Filters,
    kind: Kind | None = None,
    start: Start = 0,
    count: Count = 30,
    most: Start = 0,
) -> AsciiJson:
    """The groups found so far, each with its first `most` pictures or all.

    `waiting` counts the pictures that have not been matched yet.
    """
    page, first = slice(start, start + count), slice(most or None)

    def is_current(found: Groups) -> bool:
        held = (stored.held for group in found[page] for stored in group.stored[first])
        away = found.away[:: len(found.away) // RECHECKED + 1]
        return all(one.is_reachable() for one in held) and not any(
            one.is_reachable() for one in away
        )

    found = service.cached(
        ("groups", kind, repr(filters)),
        lambda: service.collection.groups(kind=kind, update=False, **filters),
        is_current,
    )
    return AsciiJson(
        {
            "total": len(found),
            "waiting": found.waiting,
            "summary": summary(found),
            "groups": [_shown(group, first) for group in found[page]],
        }
    )


def _shown(group: Group, first: slice) -> dict[str, Any]:
    pictures = [
        shown(row | {"status": stored.held.presence()})
        | {"facts": readable(row | {"group": 0, "kind": group.kind})}
        for row, stored in zip(group.pictures[first], group.stored, strict=False)
    ]
    return {
        "kind": group.kind,
        "heading": HEADINGS[group.kind],
        "size": len(group.pictures),
        "pictures": pictures,
    }


@router.post("/groups")
def update_groups(service: ServiceDep, wait: bool = True) -> AsciiJson:
    """Match the waiting pictures, as `contourdb groups` does. /api/status has its progress."""

    def match(progress: Progress) -> list[str]:
        bring_links_up_to_date(service.collection, progress)
        service.collection.groups(kind="duplicate", progress=progress)  # covers files that are back
        return []

    done = service.tasks.start("matching", match)
    if not wait:
        return AsciiJson({}, 202)
    done.result()
    return AsciiJson({"total": len(service.collection.groups(update=False))})


@router.get("/groups/spare", response_class=Response)
def spare(service: ServiceDep, filters: Filters) -> Response:
    """The duplicates that can be deleted, one path a line, checked against the disk just now."""
    found = service.collection.groups(kind="duplicate", update=False, **filters)
    lines = (path_line(row["path"]) for group in found for row in group.spare)
    return download(b"".join(lines), "spare-files.txt", "text/plain")
