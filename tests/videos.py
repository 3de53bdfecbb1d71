"""Making small videos."""

from fractions import Fraction

import av
import numpy as np
from PIL import Image

from tests.tools import clutter

SIZE = (320, 240)


def view(seed):
    return np.asarray(clutter(seed).resize(SIZE, Image.Resampling.BOX))


def shots(*parts, rate=8):
    """Each part is a seed, or pixels, and its seconds."""
    return [
        view(shown) if isinstance(shown, int) else shown
        for shown, seconds in parts
        for _ in range(round(seconds * rate))
    ]


def wander(seed, seconds, rate=8):
    """A camera that sways about a scene, in a way of its own."""
    wall, steps = np.asarray(clutter(0)), np.arange(seconds * rate) / rate
    turns = np.random.default_rng(seed).uniform(0.5, 3, (2, 3, 1))
    x, y = (np.sin(turns * steps).sum(axis=1) * 20 + 65).astype(int)
    return [
        wall[top : top + SIZE[1], left : left + SIZE[0]] for left, top in zip(x, y, strict=True)
    ]


def write_video(path, frames, rate=8, times=None, tags=(), prepare=None, codec="libx264"):
    """`prepare` may change the stream before anything is written."""
    is_quicktime = path.suffix.lower() in (".mp4", ".mov")
    options = {"movflags": "use_metadata_tags+faststart"} if is_quicktime else {}
    with av.open(path, "w", options=options) as container:
        container.metadata.update(tags)
        quick = {"preset": "ultrafast"} if codec.startswith("libx") else {}
        stream = container.add_stream(codec, rate, options={"g": "24", **quick})
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        stream.codec_context.time_base = Fraction(1, 1000)
        if prepare:
            prepare(stream)
        for i, rgb in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(rgb))
            frame.pts, frame.time_base = (
                round(1000 * (times[i] if times else i / rate)),
                Fraction(1, 1000),
            )
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path
