"""The JSON API's routes for motifs."""

from typing import Any

from fastapi import APIRouter

from index.progress import Progress
from retrieval.collection import bring_motifs_up_to_date
from retrieval.display.motifs import summary
from retrieval.motifs.listing import Motif
from retrieval.web.listings import Page
from retrieval.web.service import AsciiJson, Filters, Service, ServiceDep, outcome

router = APIRouter(prefix="/api")


@router.get("/motifs")
def motifs(service: ServiceDep, filters: Filters, page: Page) -> AsciiJson:
    """The motifs found so far, each with its first `most` finds or all.

    `current` says if every picture has been looked at.
    """
    found, is_current = service.cached(
        ("motifs", repr(filters)),
        lambda: (
            service.collection.motifs(update=False, **filters),
            service.store.motifs.are_current(),
        ),
    )
    return AsciiJson(
        {
            "total": len(found),
            "current": is_current,
            "summary": service.worded(summary(found)),
            "motifs": [_shown(service, motif, page) for motif in page.of(found)],
        }
    )


def _shown(service: Service, motif: Motif, page: Page) -> dict[str, Any]:
    finds = page.first(key := str(motif.number), motif.finds)
    return {
        "motif": motif.number,
        "key": key,
        "spread": motif.spread,
        "size": len(motif.finds),
        "finds": service.as_now(finds),
    }


@router.post("/motifs")
def update_motifs(service: ServiceDep, wait: bool = True) -> AsciiJson:
    """Look for motifs, as `contourdb motifs` does. /api/status has its progress."""

    def seek(progress: Progress) -> list[str]:
        bring_motifs_up_to_date(service.collection, progress)
        return []

    done = service.tasks.start("looking for motifs", seek)
    return outcome(done, wait, lambda _: {"total": len(service.collection.motifs(update=False))})
