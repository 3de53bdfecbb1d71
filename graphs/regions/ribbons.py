"""Which stretches of a medial axis are curvilinear: the regions paper's equations 1 to 5."""

import numpy as np

from graphs.arrays import Bytes, Floats, Ints
from graphs.compiled import kernel, step

SYMMETRY_LIMIT = 10.0  # equation 1's U
SYMMETRY_SIGMA = 50**0.5  # equation 1's sigma
LEAST_RATIO = 1.5  # equation 4's U
PARALLEL_LIMIT = np.radians(30)  # equation 5's U
SHORTEST = 10  # pixels of axis
LINK_GAP = 5.0  # ends of one area's stretches that are this close, in pixels, are linked
LINK_COSINE = 0.5  # ... if they face each other this well,
LINK_TAPER = 0.5  # ... and their widths differ by no more than this share
WIDEST = 40  # pixels from the axis at which the search for a border gives up
REACH = 3  # axis pixels either way over which positions are smoothed and tangents are taken

# Columns of a cross-section: the axis point, its unit normal, and the two widths.
X, Y, NORMAL_X, NORMAL_Y, LEFT, RIGHT = range(6)


def find_ribbons(inks: Bytes, distance: Bytes, points: Ints, starts: Ints) -> tuple[Floats, Ints]:
    """Cross-sections at each axis point, and the (first, past last) rows of passing stretches."""
    sections = np.empty((len(points), 6), np.float32)
    stretches = np.empty((len(points) // 2 + 1, 2), np.int32)
    _cross_sections(inks, distance, points, starts, sections)
    return sections, stretches[: _grow(sections, starts, stretches)]


def link_ribbons(sections: Floats, stretches: Ints, areas: Ints) -> list[Floats]:
    """Join stretches of the same area end to end, nearest ends first; keep the long enough."""
    stretches, areas = stretches[np.argsort(areas, kind="stable")], np.sort(areas)
    tips = np.column_stack([stretches[:, 0], stretches[:, 1] - 1]).ravel()
    partner = np.full(len(tips), -1, np.int32)
    _pair_ends(sections[tips], np.repeat(areas, 2), partner)
    sizes = stretches[:, 1] - stretches[:, 0]
    useful = np.repeat((sizes >= SHORTEST) | (partner.reshape(-1, 2) >= 0).any(axis=1), 2)
    ribbons, seen = [], set()
    # Free ends start first, so that only closed rings are entered in the middle.
    for tip in np.flatnonzero(useful)[np.argsort(partner[useful] >= 0, kind="stable")].tolist():
        parts = []
        while tip >= 0 and tip // 2 not in seen:
            seen.add(tip // 2)
            part = sections[stretches[tip // 2, 0] : stretches[tip // 2, 1]]
            parts.append(_reversed(part) if tip % 2 else part)
            tip = int(partner[tip ^ 1])
        if sum(map(len, parts)) >= SHORTEST:
            ribbons.append(np.concatenate(parts))
    return ribbons


def _reversed(sections: Floats) -> Floats:
    signs = np.array([1, 1, -1, -1, 1, 1], np.float32)
    return sections[::-1, [X, Y, NORMAL_X, NORMAL_Y, RIGHT, LEFT]] * signs


@step
def _width(
    inks: Bytes, ink: int, clear: int, x: float, y: float, step_x: float, step_y: float
) -> float:
    """How far the area goes this way. The first `clear` pixels are known to be in it."""
    for half_steps in range(2 * clear, 2 * WIDEST):
        reach = 0.5 * half_steps + 0.25
        if inks[int(y + reach * step_y + 0.5), int(x + reach * step_x + 0.5)] != ink:
            return 0.5 * half_steps
    return WIDEST


@kernel
def _cross_sections(
    inks: Bytes, distance: Bytes, points: Ints, starts: Ints, sections: Floats
) -> None:
    for chain in range(len(starts) - 1):
        first, last = starts[chain], starts[chain + 1] - 1
        ink = inks[points[first, 1], points[first, 0]]
        for i in range(first, last + 1):
            reach = min(REACH - 1, i - first, last - i)
            x = y = 0.0
            for j in range(i - reach, i + reach + 1):
                x, y = x + points[j, 0], y + points[j, 1]
            sections[i, X], sections[i, Y] = x / (2 * reach + 1), y / (2 * reach + 1)
        for i in range(first, last + 1):
            before, after = max(i - REACH, first), min(i + REACH, last)
            normal_x = sections[after, Y] - sections[before, Y]
            normal_y = sections[before, X] - sections[after, X]
            size = np.sqrt(normal_x * normal_x + normal_y * normal_y) + 1e-6
            normal_x, normal_y = normal_x / size, normal_y / size
            x, y = np.float64(points[i, 0]), np.float64(points[i, 1])
            shift = (sections[i, X] - x) * normal_x + (sections[i, Y] - y) * normal_y
            sections[i, NORMAL_X], sections[i, NORMAL_Y] = normal_x, normal_y
            clear = np.int64(distance[points[i, 1], points[i, 0]]) - 1
            sections[i, LEFT] = _width(inks, ink, clear, x, y, normal_x, normal_y) - shift
            sections[i, RIGHT] = _width(inks, ink, clear, x, y, -normal_x, -normal_y) + shift


@step
def _splay(sections: Floats, before: int, after: int) -> float:
    """The angle between the two borders' tangents: equation 5's term."""
    along = np.hypot(
        sections[after, X] - sections[before, X], sections[after, Y] - sections[before, Y]
    )
    left = sections[after, LEFT] - sections[before, LEFT]
    right = sections[after, RIGHT] - sections[before, RIGHT]
    return float(abs(np.arctan2(along * (left + right), along * along - left * right)))


@kernel
def _grow(sections: Floats, starts: Ints, stretches: Ints) -> int:
    """From each axis's end, add pixels while the three tests hold; then start again."""
    count = 0
    for chain in range(len(starts) - 1):
        first, stop = starts[chain], starts[chain + 1]
        begin = np.int64(first)
        while begin < stop:
            skews = squared_skews = widths = splays = 0.0
            end = sound = begin
            while end < stop:
                size = end - begin + 1
                skew = abs(sections[end, LEFT] - sections[end, RIGHT])  # equation 2
                splay = _splay(sections, max(end - REACH, first), min(end + REACH, stop - 1))
                skews, squared_skews = skews + skew, squared_skews + skew * skew
                widths += sections[end, LEFT] + sections[end, RIGHT]
                splays += splay
                allowed = SYMMETRY_LIMIT * (1 - np.exp(-size * size / (2 * SYMMETRY_SIGMA**2)))
                symmetric = squared_skews / size - (skews / size) ** 2 <= allowed  # equation 1
                slender = stop - first >= LEAST_RATIO * widths / size  # equation 4
                if not (symmetric and slender and splays / size <= PARALLEL_LIMIT):
                    break
                end += 1
                # A long good stretch would let the means carry it far into a blob.
                sound = end if splay <= PARALLEL_LIMIT else sound
            if sound - begin >= REACH:
                stretches[count, 0], stretches[count, 1] = begin, sound
                count += 1
            begin = max(end, begin + 1)
    return count


@kernel
def _pair_ends(tips: Floats, areas: Ints, partner: Ints) -> None:
    """Pair ends that are close, of like width, and face each other.

    Even tips are starts, and the tips are sorted by the area that they belong to.
    """
    for limit in (0.4 * LINK_GAP, LINK_GAP):
        for i in range(len(tips)):
            for j in range((i | 1) + 1, len(tips)):
                if areas[i] != areas[j] or partner[i] >= 0:
                    break
                if partner[j] >= 0:
                    continue
                gap = np.hypot(tips[i, X] - tips[j, X], tips[i, Y] - tips[j, Y])
                facing = (
                    tips[i, NORMAL_X] * tips[j, NORMAL_X] + tips[i, NORMAL_Y] * tips[j, NORMAL_Y]
                )
                facing *= 1 if (i ^ j) & 1 else -1
                one, other = tips[i, LEFT] + tips[i, RIGHT], tips[j, LEFT] + tips[j, RIGHT]
                alike = abs(one - other) <= LINK_TAPER * max(one, other) + 1
                if gap <= limit and facing > LINK_COSINE and alike:
                    partner[i], partner[j] = j, i
