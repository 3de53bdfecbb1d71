"""Following the links from a photo's best hits, to views that share too little with it.

Scores are raw evidence.
"""

import heapq
from collections.abc import Callable, Container
from dataclasses import replace

from index.vectors.searcher import Searcher
from retrieval.search.candidates import Shortlist
from retrieval.search.scored import Scored, evidence_of, filled_by_finds

BY_LINKS = frozenset({"links"})
MOST_SEEDS, MOST_MATCHED = 16, 24  # hits that are followed, and new pictures that are matched
ONE_SIDED = 0.7  # weight of a lead that only one of its two pictures has
CHANCE_EVIDENCE = 4.0  # of a tie between pictures that are only near by signature
IDLE_EVIDENCE = 3.0  # of a hit, that vouches for nothing
MOST_GAIN = 12.0
FILLED = 0.3  # share of a picture in a find's box


def follow_links(
    scored: dict[int, Scored],
    own: set[int],
    matched: Container[int],
    searcher: Searcher,
    match: Callable[[Shortlist], dict[int, Scored]],
    whole: bool,
) -> None:
    """Match what the best hits are tied to, and raise it even where it does not match.

    `own` has the query's own picture, whose ties come first and help to choose the best hit.
    Unless the query is a `whole` photo, only a hit that it fills speaks for other pictures.
    """

    def follow(seeds: list[Scored]) -> None:
        if not (gains := _gains(seeds, searcher)):
            return
        fresh = heapq.nlargest(
            MOST_MATCHED, (one for one in gains if one not in matched), key=gains.__getitem__
        )
        for picture, entry in match(dict.fromkeys(fresh, BY_LINKS)).items():
            known = scored.get(picture, entry)
            if (entry.verified, entry.score) >= (known.verified, known.score):
                scored[picture] = entry
        if not whole:
            filled = filled_by_finds(seeds, searcher, FILLED)
            gains = _gains(seeds := [seed for seed in seeds if seed.picture in filled], searcher)
        followed = {seed.picture for seed in seeds}
        for picture, entry in scored.items() if gains else ():
            # Verified hits keep their order, and those that are followed keep their lead.
            gain = 0 if entry.verified else gains.get(picture, 0)
            score = entry.score + gain + _standing(entry) * (entry.verified or picture in followed)
            scored[picture] = replace(
                entry, score=score, sources=entry.sources | BY_LINKS if gain else entry.sources
            )

    follow([scored[picture] for picture in own if picture in scored and scored[picture].verified])
    ranked = sorted((scored[one] for one in scored.keys() - own), key=lambda entry: -entry.score)
    follow(ranked[:1] + [entry for entry in ranked[1:] if entry.verified][:MOST_SEEDS])


def _gains(seeds: list[Scored], searcher: Searcher) -> dict[int, float]:
    """A picture gains as much as the weaker of a hit and its tie to that hit."""
    standings, gains = {seed.picture: _standing(seed) for seed in seeds}, dict[int, float]()
    for seed, other, score, mutual in searcher.ties(list(standings)):
        tie = float(evidence_of(score)) * (1 if mutual else ONE_SIDED) - CHANCE_EVIDENCE
        if (gain := min(tie, standings[seed])) > gains.get(other, 0):
            gains[other] = gain
    return gains


def _standing(entry: Scored) -> float:
    return min(max(entry.score - IDLE_EVIDENCE, 0), MOST_GAIN)
