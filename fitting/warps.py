"""Second views of a picture, made by changing its viewpoint and light."""

import cv2
import numpy as np

from graphs.arrays import Bytes, Floats


def second_view(rgb: Bytes, seed: int, motion: float = 1.0) -> tuple[Bytes, Floats]:
    """A warped, relit, blurred and noisy copy, and the (2, 3) map to it."""
    random = np.random.default_rng(seed)
    height, width = rgb.shape[:2]
    zoom, angle = np.exp(random.uniform(-0.23, 0.23)), random.normal() * 0.08 * motion
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = zoom * turn @ (np.eye(2) + random.normal(size=(2, 2)) * 0.11)
    centre = np.array([width, height]) / 2
    shift = centre * (1 + random.normal(size=2) * 0.08 * motion) - linear @ centre
    matrix = np.column_stack([linear, shift]).astype(np.float32)
    warped = cv2.warpAffine(rgb, matrix, (width, height), borderMode=cv2.BORDER_REFLECT)
    shade = np.exp(random.normal(size=(6, 8)) * 0.18).astype(np.float32)
    shade = cv2.resize(shade, (width, height), interpolation=cv2.INTER_CUBIC)[..., None]
    gain = np.exp(random.normal() * 0.2 + random.normal(size=3) * 0.04).astype(np.float32)
    lit = (warped * shade * gain / 255).clip(0, 1) ** np.float32(np.exp(random.normal() * 0.25))
    noise = random.standard_normal((height, width, 1), np.float32) * random.uniform(0, 0.02)
    seen = cv2.GaussianBlur(lit, (0, 0), random.uniform(0.3, 1.5)) + noise
    return (seen.clip(0, 1) * 255).astype(np.uint8), matrix
