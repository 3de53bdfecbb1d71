"""The graph store: one database, and the statements about each of its parts."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from index.errors import InputError
from index.paths import canonical, spellings
from index.store.captures import Captures, Inspections
from index.store.database import Database
from index.store.embeddings import Embeddings
from index.store.files import FOLDER_SETS, Files, Folders, Places, Roots
from index.store.holdings import Holding, Holdings, Status
from index.store.links import Links
from index.store.motifs import Motifs
from index.store.pictures import Pictures
from index.store.shards import Shards
from index.store.tiles import Tiles
from index.store.verdicts import Verdicts
from index.store.videos import Videos

if TYPE_CHECKING:
    from graphs.scene import SceneGraph


class Store(Database):
    def __init__(self, folder: Path, create: bool) -> None:
        super().__init__(folder, create)
        self.roots, self.files, self.holdings = Roots(self, "roots"), Files(self), Holdings(self)
        self.pictures, self.embeddings, self.places = Pictures(self), Embeddings(self), Places(self)
        self.links, self.verdicts, self.shards = Links(self), Verdicts(self), Shards(self)
        self.tiles, self.captures, self.inspections = Tiles(self), Captures(self), Inspections(self)
        self.motifs, self.folder_sets = Motifs(self), [Folders(self, one) for one in FOLDER_SETS]
        self.videos = Videos(self)
        self.detailed, self.videoless, self.undescribed = self.folder_sets

    def stored_path(self, path: str | os.PathLike[str]) -> bytes:
        """A key, or a path as it is stored: as it was reached under its root, or else resolved."""
        if path == "":
            raise InputError("The path is empty.")
        if isinstance(path, str | os.PathLike) and self.files.at(os.fsencode(path)):
            return os.fsencode(path)
        absolute = spellings(path)[-1]
        folder, name = os.path.split(absolute)
        known = filter(
            self.files.any_under, (absolute, os.path.join(os.path.realpath(folder), name))
        )
        return next(known, canonical(path))

    def status(self, held: Holding) -> Status:
        """The state of a file as users are told it: one that was only touched has not changed."""
        if (presence := held.presence()) == "missing":
            return "offline" if self.places.is_unplugged(held.path) else presence
        return "present" if presence == "changed" and held.has_its_content() else presence

    def named(self, path: str | os.PathLike[str], page: int | None) -> StoredPicture | None:
        """The picture with this path or key: that page of it, or else its first."""
        pages = self.holdings.at(self.stored_path(path))
        chosen = (held for held in pages if page in (None, held.page or 1) or held.is_at(page))
        return next((StoredPicture(self, held) for held in chosen), None)


@dataclass(frozen=True, slots=True)
class StoredPicture:
    """A picture as one file or key holds it, and the way to what is stored of it."""

    store: Store
    held: Holding

    @property
    def size(self) -> tuple[int, int]:
        return self.held.width, self.held.height

    def graph(self) -> SceneGraph:
        return self.store.pictures.graph(self.held.picture)

    def thumbnail(self) -> bytes | None:
        return self.store.pictures.thumbnail(self.held.digest, self.held.page)
