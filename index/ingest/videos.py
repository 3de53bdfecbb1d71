"""Analysing a video a stretch at a time."""

from dataclasses import dataclass, replace
from functools import partial

from graphs.shots import Glance
from index.decoding.documents import File
from index.decoding.jpeg import pixels_of
from index.decoding.stretches import SECONDS, read_stretch
from index.ingest.analysis import Analysis, analyse, warm_up
from index.isolation import isolated
from index.store.embeddings import Model
from index.store.store import Store


@dataclass(frozen=True, slots=True)
class Stretch:
    start: int
    frames: list[Analysis]
    track: bytes

    def put(self, store: Store, digest: bytes) -> dict[int, Analysis]:
        """Returns the new pictures. A view that goes on from the last stretch keeps its frame."""
        if self.start in store.videos.stretches(digest) or not self.frames:
            return {}
        store.videos.put_track(digest, self.start, self.track)
        first, *rest = frames = self.frames
        if (last := store.videos.frame_until(digest, self.start)) and first.record.span:
            thumbnails = store.pictures.thumbnail(digest, last.page), first.record.thumbnail
            glances = [Glance.of(rgb) for rgb in map(pixels_of, thumbnails) if rgb is not None]
            if glances[1:] and glances[0].is_same_view(glances[1]):
                store.videos.extend(last, first.record.span[1])
                frames = rest
        return {frame.put(store, digest): frame for frame in frames}


def analyse_stretch(path: File, start: int, model: Model | None) -> Stretch:
    return isolated(partial(_analysed, path, start, model), SECONDS, partial(warm_up, model))


def _analysed(path: File, start: int, model: Model | None) -> Stretch:
    stills, track = read_stretch(path, start)
    frames = [(analyse(picture, model), span) for picture, span in stills]
    spanned = [replace(one, record=replace(one.record, span=span)) for one, span in frames]
    return Stretch(start, spanned, track)
