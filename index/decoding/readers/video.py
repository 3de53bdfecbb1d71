"""Videos, by FFmpeg through PyAV: each frame as a player shows it, and at the time that it does."""

import math
import re
import warnings
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import cached_property
from itertools import chain, dropwhile, pairwise
from typing import Any, BinaryIO, NoReturn

import av
import cv2
import numpy as np
from PIL import Image

from graphs.arrays import Bytes
from index.capture import NO_CAPTURE, Capture, dated, layered, made_with, placed, worded
from index.decoding.colour import HDR_TRANSFERS, tone_mapped
from index.decoding.document import CUT, Document
from index.decoding.exif import time_of
from index.decoding.formats import check_size
from index.decoding.raster import Needed, Raster, Size, of_image
from index.decoding.written import written_in
from index.errors import PictureError
from index.moments import MOST_HOURS, time_at

# None of these opens another file, as a playlist would.
DEMUXERS = "mov,matroska,avi,flv,mpeg,mpegts,mpegvideo,mxf,ogg,asf,dv"
STEPS_BACK = (0, 2, 16, 128, math.inf)  # seconds: a stream that has no index is sought roughly
END_SLACK = 2.0  # seconds by which a whole file's data may end before its header says
DENSE = 20  # frames a second from which those that no other needs may be passed over
LONGEST_HOLD = 60  # seconds between two frames of an MPEG stream
JUMPS = "its timestamps jump, so footage is missed. `ffmpeg -i FILE -c copy NEW.mp4` mends them"
HD = 720  # pixels on the shorter side
_UNSPECIFIED = 2
_APPLE = "com.apple.quicktime."
_ISO_6709 = re.compile(r"([+-]\d{1,2}(?:\.\d*)?)([+-]\d{1,3}(?:\.\d*)?)(?![\d.])", re.ASCII)

Frame = Any  # PyAV's


def _refuse(*_: object) -> NoReturn:
    raise PictureError("it names another file, which is not opened")


class Reader(Document):
    is_video = True

    def __init__(self, file: BinaryIO, name: str) -> None:
        super().__init__(file, name)
        options = {"format_whitelist": DEMUXERS, "protocol_whitelist": "none", "export_xmp": "1"}
        try:
            with warnings.catch_warnings(action="ignore"):  # only some demuxers have XMP
                self._container = av.open(file, "r", container_options=options, io_open=_refuse)
        except av.FFmpegError:
            raise PictureError("it is a damaged or unsupported kind of video") from None
        self._stream = stream = self._container.streams.best("video")
        if not (stream and stream.codec_context):
            raise PictureError("it has no video that can be decoded")
        check_size((stream.codec_context.width or 1, stream.codec_context.height or 1))
        self._origin = self._first_time()
        self._reformatter = av.video.reformatter.VideoReformatter()
        stream.codec_context.thread_count = 1

    def close(self) -> None:
        self._container.close()

    def _first_time(self) -> float:
        """That of its first picture or sound, which a player calls 0."""
        if self._container.start_time is not None:
            return float(self._container.start_time / av.time_base)
        first = next(self._container.demux())
        return float((first.pts or 0) * (first.time_base or 0))

    @cached_property
    def duration(self) -> float:
        """A recording that was never finished does not say, and is read through."""
        stated = self._container.duration
        seconds = stated / av.time_base if stated else self._data_end(0)
        if stated and self._container.format.name.startswith("matroska"):
            seconds -= self._origin  # it states when it ends
        if seconds > 3600 * MOST_HOURS:
            raise PictureError(self._jumps() or f"it is past the limit of {MOST_HOURS} hours")
        return float(seconds)

    def end_within(self, start: float, stop: float) -> float:
        """The earlier of `stop` and its end, without reading it all where that is not stated."""
        return min(stop, self.duration if self._container.duration else self._data_end(start, stop))

    def _jumps(self) -> str | None:
        """MPEG streams can be joined byte to byte, and are then sought by times that repeat."""
        if self._container.format.name in ("mpeg", "mpegts"):
            with suppress(av.FFmpegError):
                self._file.seek(0)
                with closing(Reader(self._file, self._name)) as afresh:
                    packets = afresh._container.demux(afresh._stream)
                    times = (one.dts * one.time_base for one in packets if one.dts is not None)
                    if any(not -1 < later - time < LONGEST_HOLD for time, later in pairwise(times)):
                        return JUMPS
        return None

    def _data_end(self, start: float, enough: float = math.inf) -> float:
        end = 0.0
        with suppress(av.FFmpegError):
            self._seek(start)
            for packet in self._container.demux():
                if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                    stop = (stamp + (packet.duration or 0)) * packet.time_base
                    if (end := max(end, float(stop) - self._origin)) >= enough:
                        break
        return end

    def damage(self) -> str | None:
        end = self.duration - END_SLACK
        starts = (max(end - back, 0) for back in STEPS_BACK[:2])
        return self._jumps() if any(self._data_end(start) >= end for start in starts) else CUT

    def capture(self) -> Capture:
        """Apple's own date has the zone. The usual one is in UTC, and an export sets it anew."""
        tags = {
            name.lower().removeprefix(_APPLE): text
            for name, text in self._container.metadata.items()
        }

        def first(*names: str) -> str:
            return next(filter(None, map(tags.get, names)), "")

        day = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", first("date"))
        day = "" if first("creation_time").startswith(day) else day  # which then says more
        times = map(time_of, (first("creationdate"), day, first("creation_time")))
        place = _ISO_6709.match(first("location.iso6709", "location"))
        maker, model = (
            first("make", "com.android.manufacturer"),
            first("model", "com.android.model"),
        )
        return layered(
            [
                Capture(duration=round(self.duration, 3)),
                *(dated(time, "container") for time in times),
                placed(float(place[1]), float(place[2])) if place else NO_CAPTURE,
                made_with(maker, model),
                written_in(first("xmp").encode(errors="replace")).capture,
                worded(first("title"), first("description"), first("keywords").split(",")),
            ]
        )

    def raster(self, frame: int, needed: Needed) -> Raster:
        """`frame` is a page less 1, and the pages of a video are its times."""
        if (time := time_at(frame + 1) or 0) <= self.end_within(time, time + 1):
            self._stream.codec_context.thread_count, self._stream.codec_context.thread_type = (
                0,
                "SLICE",
            )
            for _, shown in self.shown_from(time):
                width, height = size = self.size_of(shown)
                scale = min(needed(size) * 1.1, 1)
                goal = max(round(width * scale), 1), max(round(height * scale), 1)
                return of_image(Image.fromarray(self.pixels(shown, goal)), size)
        raise PictureError(f"it has no frame at {time:g} s, and lasts {self.duration:g} s")

    def hurry(self) -> None:
        """Leave out the decoding that would not show in a few small frames a second."""
        codec, rate = self._stream.codec_context, self._stream.average_rate
        if rate and rate >= DENSE:
            codec.skip_frame = "NONREF"
        if min(codec.width, codec.height) >= HD:
            codec.options = {"skip_loop_filter": "all"}

    def shown_from(self, start: float) -> Iterator[tuple[float, Frame]]:
        """The frame that shows at `start`, and each later one, with their times."""
        for back in STEPS_BACK:
            frames = self._decoded(max(start - back, 0))
            showing = next(frames, None)
            if back >= start or (showing and showing[0] <= start):
                break
        if not showing:
            return
        for later in frames:
            if later[0] > start + 1e-6:
                yield from chain([showing, later], frames)
                return
            showing = later
        if self._data_end(showing[0]) + END_SLACK > start:
            yield showing

    def _seek(self, start: float) -> None:
        # Asking for the very start may land past the first key frame.
        stamp = (self._origin + start - (not start)) / self._stream.time_base
        try:
            self._container.seek(int(stamp), stream=self._stream)
        except av.FFmpegError:
            self._container.seek(0)

    def _decoded(self, start: float) -> Iterator[tuple[float, Frame]]:
        """From a key frame near this time. A damaged packet costs only what depends on it."""
        with suppress(av.FFmpegError):
            self._seek(start)
            packets, last = self._container.demux(self._stream), -math.inf
            for packet in dropwhile(lambda one: start and not one.is_keyframe, packets):
                with suppress(av.FFmpegError):
                    for frame in packet.decode():
                        stamp = frame.best_effort_timestamp
                        time = float((stamp or 0) * self._stream.time_base) - self._origin
                        if stamp is not None and time > last:
                            yield max(last := time, 0), frame

    def size_of(self, frame: Frame) -> Size:
        """In square pixels, and upright."""
        stretch = float(self._stream.sample_aspect_ratio or 1)
        size = max(round(frame.width * stretch), 1), frame.height
        check_size(size)
        return size[::-1] if _turn(frame)[0] else size

    def pixels(self, frame: Frame, size: Size) -> Bytes:
        """Upright sRGB of this size. An interlaced frame gives one of its fields."""
        swap, flip_x, flip_y = _turn(frame)
        width, height = size[::-1] if swap else size
        is_hdr = frame.color_trc in HDR_TRANSFERS
        is_unmarked_hd = frame.colorspace == _UNSPECIFIED and min(frame.width, frame.height) >= HD
        rgb = self._reformatter.reformat(
            frame,
            width,
            frame.height if frame.interlaced_frame else height,
            "rgb48le" if is_hdr else "rgb24",
            src_colorspace="ITU709" if is_unmarked_hd else None,
            interpolation="AREA",
            threads=1,
        ).to_ndarray()
        if frame.interlaced_frame:
            rgb = cv2.resize(rgb[::2], (width, height), interpolation=cv2.INTER_AREA)
        rgb = tone_mapped(rgb, frame.color_trc) if is_hdr else rgb
        rgb = cv2.transpose(rgb) if swap else rgb
        return np.ascontiguousarray(rgb[:: -1 if flip_y else 1, :: -1 if flip_x else 1])


def _turn(frame: Frame) -> tuple[bool, bool, bool]:
    """Whether its display matrix swaps the axes, and then flips x and y."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    a, b, _, c, d = np.frombuffer(matrix, np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
    return (True, c < 0, b < 0) if abs(b) > abs(a) else (False, a < 0, d < 0)
