"""How strongly the collection's links and leads tie pictures together, for a search."""

from index.vectors.searcher import Searcher

HALF_SCORE = 8.0  # the evidence of a match that is stored as the score 0.5
ONE_SIDED = 0.7  # weight of a lead that only one of its two pictures has
CHANCE = 3.0  # evidence between pictures that are only near by signature
HALF = 10.0  # evidence above CHANCE at which a tie has half its strength


def stored_score(evidence: float) -> float:
    """A match's evidence as the score of a link or lead, from 0 to 1."""
    return evidence / (evidence + HALF_SCORE)


def tie_strengths(searcher: Searcher, pictures: list[int]) -> dict[tuple[int, int], float]:
    """The strength, up to 1, of each link or lead from these pictures, by pair of pictures."""
    strengths = {}
    for one, other, score, mutual in searcher.ties(pictures):
        evidence = HALF_SCORE * score / max(1 - score, 1e-6) * (1 if mutual else ONE_SIDED)
        if evidence > CHANCE:
            strengths[one, other] = (evidence - CHANCE) / (evidence - CHANCE + HALF)
    return strengths
