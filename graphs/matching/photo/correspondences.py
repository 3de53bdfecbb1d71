"""Candidate matches between two scene graphs: mutually nearest nodes, and like regions."""

import numpy as np

from graphs.appearance.descriptors import TABLE_UNIT
from graphs.arrays import Bytes, Floats, Ints
from graphs.compiled import kernel, step
from graphs.matching.photo.query import CHAIN, NORMAL_X, NORMAL_Y, SCALE, X, Y

SELECTIVITY = 0.5  # how fast a match's weight falls with its descriptor distance
REGION_WEIGHT = 1.0  # of a pair of like regions, against a perfect pair of nodes
REGION_TOLERANCE = 0.5  # in colour and proportions, past which two regions are not paired

# Rows of a table of matches. NODE is the picture's node, or -1 for a pair of regions.
FROM_X, FROM_Y, TO_X, TO_Y, COS, SIN, SIZE, FROM_CHAIN, TO_CHAIN, WEIGHT, NODE = range(11)


@step
def node_matches(
    table: Bytes, codes: Bytes, query: Floats, picture: Floats, turned: bool, others: Floats
) -> Floats:
    """Mutually nearest nodes, each with the similarity transform that it implies, then `others`."""
    partner, nearest = np.empty(len(codes), np.int32), np.empty(len(codes), np.uint8)
    _nearest_nodes(table, codes, np.empty((len(codes), table.shape[2]), np.uint8), partner, nearest)
    count = 0
    for node in partner:
        count += node < query.shape[1]
    matches = np.empty((11, count + others.shape[1]), np.float32)
    _describe_pairs(partner, nearest, query, picture, turned, matches)
    for row in range(11):
        for i in range(others.shape[1]):
            matches[row, count + i] = others[row, i]
    return matches


@kernel
def _nearest_nodes(
    table: Bytes, codes: Bytes, distances: Bytes, partner: Ints, nearest: Bytes
) -> None:
    """Give each of the picture's nodes its mutual nearest in the query, or else 65535.

    Distances fit a byte, so that a vector lane holds as many as it can.
    """
    least = np.full(table.shape[2], 254, np.uint8)  # for each of the query's nodes
    for j in range(len(codes)):
        code, row, best = codes[j], distances[j], np.uint8(255)
        first, second, third = table[0, code[0]], table[1, code[1]], table[2, code[2]]
        fourth, fifth, sixth = table[3, code[3]], table[4, code[4]], table[5, code[5]]
        seventh, eighth = table[6, code[6]], table[7, code[7]]
        for i in range(len(least)):
            early = first[i] + second[i] + third[i] + fourth[i]
            row[i] = np.uint8(early + fifth[i] + sixth[i] + seventh[i] + eighth[i])
        for i in range(len(least)):
            best, least[i] = min(best, row[i]), min(least[i], row[i])
        nearest[j] = best
    for j in range(len(codes)):
        row, best, found = distances[j], nearest[j], np.uint16(65535)
        for i in range(len(least)):
            mutual = (row[i] == best) & (least[i] == best)
            found = min(found, np.uint16(i) if mutual else np.uint16(65535))
        partner[j] = found
        if found < len(least):
            least[found] = 255  # taken: a tie must not pair it twice


@step
def _describe_pairs(
    partner: Ints, nearest: Bytes, query: Floats, picture: Floats, turned: bool, matches: Floats
) -> None:
    count = 0
    for j in range(len(partner)):
        i = partner[j]
        if i >= query.shape[1]:
            continue
        cos = query[NORMAL_X, i] * picture[NORMAL_X, j] + query[NORMAL_Y, i] * picture[NORMAL_Y, j]
        sin = query[NORMAL_X, i] * picture[NORMAL_Y, j] - query[NORMAL_Y, i] * picture[NORMAL_X, j]
        scale = picture[SCALE, j] / query[SCALE, i]
        matches[FROM_X, count], matches[FROM_Y, count] = query[X, i], query[Y, i]
        matches[TO_X, count], matches[TO_Y, count] = picture[X, j], picture[Y, j]
        matches[COS, count], matches[SIN, count] = (
            scale * (cos if turned else 1),
            scale * sin * turned,
        )
        matches[SIZE, count], matches[NODE, count] = picture[SCALE, j], j
        matches[FROM_CHAIN, count], matches[TO_CHAIN, count] = query[CHAIN, i], picture[CHAIN, j]
        matches[WEIGHT, count] = np.exp(-SELECTIVITY * nearest[j] / TABLE_UNIT)
        count += 1


@step
def region_matches(query: Floats, picture: Floats, from_axes: Floats, to_axes: Floats) -> Floats:
    """Pair each query region with the picture's nearest in traits, once for each way round."""
    matches, count = np.empty((11, 2 * len(query)), np.float32), 0
    for i in range(len(query)):
        nearest, least = -1, REGION_TOLERANCE**2
        for j in range(len(picture)):
            distance = 0.0
            for trait in range(4):
                distance += (query[i, trait] - picture[j, trait]) ** 2
            if distance < least:
                nearest, least = j, distance
        for way in range(-1, 2 if nearest >= 0 else -1, 2):
            one, other = from_axes[i], to_axes[nearest]
            chord = complex(one[-1, 0] - one[0, 0], one[-1, 1] - one[0, 1])
            onto = complex(other[-1, 0] - other[0, 0], other[-1, 1] - other[0, 1])
            turn = way * onto * chord.conjugate() / (abs(chord) ** 2 + 1)
            for axis in range(2):
                matches[FROM_X + axis, count] = (one[3, axis] + one[4, axis]) / 2
                matches[TO_X + axis, count] = (other[3, axis] + other[4, axis]) / 2
            matches[COS, count], matches[SIN, count], matches[SIZE, count] = turn.real, turn.imag, 1
            matches[FROM_CHAIN, count] = matches[TO_CHAIN, count] = -1 - count
            matches[WEIGHT, count] = REGION_WEIGHT * (1 - least / REGION_TOLERANCE**2)
            matches[NODE, count] = -1
            count += 1
    return matches[:, :count]
