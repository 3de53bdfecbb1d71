"""Detect loop closures in a video: the frames at which the camera is back at a place.

    python examples/camera.py VIDEO [SECONDS]

A frame is looked for among those that are at least SECONDS older (default 20), since the last few
always look like it. A robot would pass its pose as `data`.
"""

import sys
import tempfile
import time
from collections.abc import Iterator

import cv2

from retrieval import Collection, Hit


def closures(video: str, places: Collection, gap: float) -> Iterator[tuple[int, Hit | None]]:
    """Each frame's number, and the earlier frame that is verified to show its place."""
    capture, number, began = cv2.VideoCapture(video), 0, time.time()
    if not capture.isOpened():
        sys.exit(f"Cannot read the video {video}.")
    while (frame := capture.read()[1]) is not None:
        seconds, key = began + capture.get(cv2.CAP_PROP_POS_MSEC) / 1000, f"frames/{number:06}"
        rgb = cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)
        places.add(rgb, key, taken=seconds, data={"frame": number})
        hits = places.search(key, 1, before=seconds - gap, confident=True, mirror=False)
        yield number, hits[0] if hits else None
        number += 1


if __name__ == "__main__":
    video, gap = sys.argv[1], float(sys.argv[2]) if sys.argv[2:] else 20
    with tempfile.TemporaryDirectory() as folder, Collection(folder) as places:
        for number, hit in closures(video, places, gap):
            if hit:
                pose = hit.matches[0].pose
                print(
                    f"Frame {number} is back at frame {hit.data['frame']}: {hit.score:.2f} {pose}"
                )
