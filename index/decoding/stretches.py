"""Reading a stretch of a video: the frames that stand for it, and its track."""

from collections.abc import Iterator
from itertools import chain, pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from graphs.arrays import Bytes
from graphs.footage import Span, track_of
from graphs.frame import working_size
from graphs.shots import Glance, choose_views
from index.decoding.documents import File, opened
from index.decoding.pixels import Picture
from index.errors import PictureError
from index.moments import STRETCH, page_at

if TYPE_CHECKING:
    from index.decoding.readers.video import Reader

LOOKS = 8  # a second: a shot that is briefer than one may be missed
SECONDS = 40 * STRETCH  # of processor time for a stretch, past which a decoder is taken to hang
PROBED, SAME = 97, 0.05  # every so many bytes of two frames differ by less, and they are the same


class Still(NamedTuple):
    picture: Picture
    span: Span  # for which it stands


class _Look(NamedTuple):
    time: float
    rgb: Bytes
    size: tuple[int, int]
    glance: Glance


def read_stretch(source: File, start: int) -> tuple[list[Still], bytes]:
    """Its stills and its track. There are none if the video's data ends before it."""
    from index.decoding.readers.video import Reader

    with opened(source) as video:
        if not isinstance(video, Reader):
            raise PictureError("it is not a video")
        stop = max(video.end_within(start, start + STRETCH), 0.001)
        looks = list(_looks(video, start, stop))
    if not looks:
        return [], b""
    times = [start, *(round(look.time, 3) for look in looks[1:]), round(stop, 3)]
    glances = [look.glance for look in looks]
    track = track_of([one.grey + one.colour.mean() for one in glances], times)
    stills = []
    for first, best, last in choose_views(glances, times):
        look, span = looks[best], (times[first], times[last])
        picture = Picture(look.rgb, look.size, (0, 0, *look.size), page_at(max(look.time, start)))
        stills.append(Still(picture, span))
    return stills, track.tobytes()


def _looks(video: Reader, start: float, stop: float) -> Iterator[_Look]:
    video.hurry()
    last, seen = None, np.zeros(0, np.int16)
    end: tuple[float, Any] = stop, None
    for (time, frame), (until, _) in pairwise(chain(video.shown_from(start), [end])):
        if last and time >= stop - 0.001:
            return
        is_brief = until - time < 1 / LOOKS
        if last and is_brief and int(time * LOOKS) == int(max(last.time, start) * LOOKS):
            continue
        probe = np.frombuffer(frame.planes[0], np.uint8)[::PROBED].astype(np.int16)
        if last and probe.shape == seen.shape and np.abs(probe - seen).mean() < SAME:
            yield (last := last._replace(time=time))
        elif time < stop:
            rgb, seen = video.pixels(frame, working_size(*(size := video.size_of(frame)))), probe
            yield (last := _Look(time, rgb, size, Glance.of(rgb)))
        else:
            return
