"""What an `index` run tells its caller."""

from dataclasses import dataclass, field


@dataclass
class IndexReport:
    """What one `index` run did. Counts are of files."""

    added: int = 0  # analysed
    reused: int = 0  # moved, copied or touched: their content was known
    unchanged: int = 0
    gone: int = 0
    raw: int = 0  # camera RAW files among the failed
    videos: int = 0  # newly passed over, in folders that have --no-video
    archives: int = 0  # ... such as ZIP and tar files
    mended: int = 0  # pictures whose stored graph or thumbnail was made again
    embedded: int = 0  # pictures stored earlier that were given an embedding
    detailed: int = 0  # large pictures that were analysed closely
    pruned: int = 0  # pictures whose graphs were deleted
    failed: dict[str, str] = field(default_factory=dict)  # path, and the reason
    partial: list[str] = field(default_factory=list)  # of those, the ones that were read in part
    offline: list[str] = field(default_factory=list)  # roots, and drives' folders below them
    notes: list[str] = field(default_factory=list)
