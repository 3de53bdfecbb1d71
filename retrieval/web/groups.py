"""The JSON API's routes for groups."""

from typing import Any

from fastapi import APIRouter, Response

from index.kinds import Kind
from index.progress import Progress
from retrieval.collection import bring_links_up_to_date
from retrieval.display.groups import HEADINGS, readable, summary
from retrieval.display.terminal import path_line
from retrieval.links.groups import Group, Groups
from retrieval.web.listings import Page, Watch
from retrieval.web.service import (
    AsciiJson,
    Filters,
    ServiceDep,
    download,
    file_name,
    outcome,
    shown,
)

router = APIRouter(prefix="/api")


@router.get("/groups")
def groups(
    service: ServiceDep, filters: Filters, page: Page, kind: Kind | None = None
) -> AsciiJson:
    """The groups found so far, each with its first `most` pictures or all.

    `waiting` counts the pictures that have not been matched yet.
    """

    def make() -> tuple[Groups, Watch]:
        found = service.collection.groups(kind=kind, update=False, **filters)
        return found, Watch((one for group in found for one in group.held), found.away)

    def is_current(made: tuple[Groups, Watch]) -> bool:
        seen = (one for group in page.of(made[0]) for one in page.first(_key(group), group.held))
        return all(one.is_reachable() for one in seen) and made[1].is_unchanged()

    found, _ = service.cached(("groups", kind, repr(filters)), make, is_current)
    return AsciiJson(
        {
            "total": len(found),
            "waiting": found.waiting,
            "unreachable": found.unreachable,
            "summary": summary(found),
            "groups": [_shown(group, page) for group in page.of(found)],
        }
    )


def _key(group: Group) -> str:
    """A group is known by its first picture, wherever it stands in the list."""
    return f"{group.held[0].picture}.{file_name(group.held[0].path)}"


def _shown(group: Group, page: Page) -> dict[str, Any]:
    held = page.first(_key(group), group.held)
    pictures = [
        shown(row | {"status": one.presence()})
        | {"facts": readable(row | {"group": 0, "kind": group.kind})}
        for one, row in zip(held, map(group.row, range(len(held))), strict=True)
    ]
    return {
        "kind": group.kind,
        "key": _key(group),
        "heading": HEADINGS[group.kind],
        "size": len(group.held),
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
    return outcome(done, wait, lambda _: {"total": len(service.collection.groups(update=False))})


@router.get("/groups/spare", response_class=Response)
def spare(service: ServiceDep, filters: Filters) -> Response:
    """The duplicates that can be deleted, one path a line, checked against the disk just now."""
    found = service.collection.groups(kind="duplicate", update=False, **filters)
    lines = (path_line(row["path"]) for group in found for row in group.spare)
    return download(b"".join(lines), "spare-files.txt", "text/plain")
