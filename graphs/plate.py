"""The small grey copy of a picture, on which a match is checked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from graphs.arrays import Bytes, Floats
from graphs.geometry import bounds, box_under, inverse, transformed
from graphs.working import resized, to_original

FLAT_LEVELS = 5  # grey levels in a range,
FLAT_SHARE = 0.62  # ... two of which hold this share of a flat picture


@dataclass(frozen=True)
class Plate:
    grey: Bytes
    frame: Floats  # (4,): the box that it shows, in the working pixels that transforms speak of

    @classmethod
    def whole(cls, grey: Bytes, size: Sequence[int]) -> Self:
        """Of all of a picture that has this working size."""
        return cls(grey, np.array([0, 0, *size], np.float32) - np.float32(0.5))

    @classmethod
    def of(cls, rgb: Bytes) -> Self:
        return cls.whole(np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)), rgb.shape[1::-1])

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        """One plate of parts that have the same resolution, and that tile a box."""
        frame = bounds(np.array([part.frame for part in parts]))
        zoom = parts[0].inward.diagonal()[:2]
        size = np.rint((frame[2:] - frame[:2]) * zoom).astype(int)
        grey = np.zeros(size[::-1], np.uint8)
        for part in parts:
            low, high = np.rint((part.frame.reshape(2, 2) - frame[:2]) * zoom).astype(int)
            grey[low[1] : high[1], low[0] : high[0]] = cv2.resize(part.grey, (high - low).tolist())
        return cls(grey, frame)

    def within(self, box: Floats) -> Self:
        """The part that shows a box, to whole pixels, and at least one."""
        size = np.array(self.grey.shape[::-1])
        low, high = np.rint(transformed(box.reshape(2, 2), self.inward) + 0.5).astype(int)
        low = low.clip(0, size - 1)
        high = high.clip(low + 1, size)
        frame = box_under(np.concatenate([low, high]) - np.float32(0.5), inverse(self.inward))
        return type(self)(self.grey[low[1] : high[1], low[0] : high[0]], frame)

    def moved(self, then: Floats) -> Self:
        """The same pixels, in the coordinates that a scaling and a shift lead to."""
        return replace(self, frame=box_under(self.frame, then))

    @cached_property
    def half(self) -> Self:
        size = [side // 2 for side in self.grey.shape[::-1]]
        return replace(self, grey=resized(self.grey, (size[0], size[1])))

    @cached_property
    def is_flat(self) -> bool:
        """Whether the picture is mostly two flat greys, as icons, pages and forms are."""
        counts = np.convolve(
            np.bincount(self.grey.ravel(), minlength=256), np.ones(FLAT_LEVELS), "same"
        )
        apart = np.abs(np.arange(256) - counts.argmax()) >= FLAT_LEVELS
        return bool(counts.max() + counts[apart].max() >= FLAT_SHARE * self.grey.size)

    @cached_property
    def inward(self) -> Floats:
        """(3, 3): the map from working pixels to its own."""
        outward = to_original(self.frame.tolist(), self.grey.shape[::-1])
        return np.vstack([inverse(outward), outward[2]])
