"""The size at which a picture is analysed."""

WORKING_SIDE = 512  # long side in working pixels: larger finds smaller things, more slowly
LEAST_AREA = 512 * 256  # panoramas grow past WORKING_SIDE to keep this many pixels
LONGEST_SIDE = 2048  # ... but never past this


def working_size(width: int, height: int) -> tuple[int, int]:
    """The width and height at which a picture of this size is analysed."""
    side = max(width, height)
    scale = max(WORKING_SIDE / side, (LEAST_AREA / (width * height)) ** 0.5)
    scale = min(scale, LONGEST_SIDE / side)
    return max(1, round(width * scale)), max(1, round(height * scale))
