"""What speaks for a picture, and how the evidence of several readings is combined.

Evidence is a sum of named terms in one unit, which is roughly log-odds: at 0 a picture is as
likely right as wrong. Only a hit has a score from 0 to 1.
"""

import heapq
from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass, field, replace
from math import inf
from typing import Self

import numpy as np

from graphs.find import Find
from retrieval.readings import Reading

SCANNED = frozenset({"scan"})  # the sources of a picture that no index proposed
SURE = 30.0  # evidence that leaves no doubt
UNWANTED = 3.0  # times its evidence that a thing which is not wanted costs
NOTHING = {"nothing": -SURE}  # the terms of a picture that offers nothing to match
SCORE_SPREAD = 8.0  # the evidence that scores 0.75


@dataclass(frozen=True, slots=True)
class Evidence:
    reading: Reading  # whose finds these are
    picture: int
    terms: Mapping[str, float]
    verified: bool = False
    finds: Callable[[], list[Find]] = list  # best first; worked out only if it becomes a hit
    sources: Set[str] = SCANNED  # what proposed it
    total: float = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "total", float(sum(self.terms.values())))

    def plus(self, **terms: float) -> Self:
        return replace(self, terms={**self.terms, **terms})


Ranking = dict[int, Evidence]  # by picture


@dataclass(frozen=True, slots=True)
class Gathered:
    """All that one reading found."""

    reading: Reading
    ranking: Ranking
    judge: Callable[[Set[int]], Ranking]  # further pictures, where that takes next to no time
    notes: list[str]

    def about(self, pictures: Set[int]) -> Ranking:
        return self.judge(pictures - self.ranking.keys()) | self.ranking


def best_of(ranking: Ranking, count: int) -> list[Evidence]:
    return heapq.nlargest(count, ranking.values(), key=lambda entry: entry.total)


def strongest(entry: Evidence) -> tuple[bool, float]:
    """The key by which to choose among several entries for one picture."""
    return entry.verified, entry.total


def combine(gathered: list[Gathered]) -> Ranking:
    """A picture takes its best example's evidence. Conditions add theirs.

    A counterexample lowers only a picture that is more like it than like any example.
    """
    if len(gathered) == 1:
        return gathered[0].ranking
    wanted = [found for found in gathered if not found.reading.against]
    against = [found for found in gathered if found.reading.against]
    examples = [found for found in wanted if not found.reading.is_condition] or wanted[:1]
    unlike = _best_of_each([found for found in against if not found.reading.is_condition])
    like = _best_of_each(examples)
    entries = [entry for found in examples for entry in found.ranking.values()]
    outlined = [entry.total for entry in entries if entry.verified and not entry.reading.proves]
    ceiling, ranking = min(outlined, default=inf), Ranking()
    for entry in entries:
        if unlike.get(entry.picture, -inf) > like[entry.picture]:
            excess = unlike[entry.picture] - like[entry.picture]
            entry = replace(entry.plus(against=-excess), verified=False)
        elif entry.reading.proves:
            entry = entry.plus(verified=SURE) if entry.verified else _below(ceiling, entry)
        ranking[entry.picture] = max(ranking.get(entry.picture, entry), entry, key=strongest)
    for found in wanted:
        if not any(found is example for example in examples):
            said = found.about(ranking.keys())
            ranking = {one: _with_condition(entry, said.get(one)) for one, entry in ranking.items()}
    for found in (found for found in against if found.reading.is_condition):
        said = found.about(ranking.keys())
        ranking = {one: _without(entry, said[one]) for one, entry in ranking.items()}
    return ranking


def _below(ceiling: float, guess: Evidence) -> Evidence:
    """A photo's guesses keep their order, but never outrank what a drawing has verified."""
    return guess.plus(doubt=-float(np.logaddexp(guess.total - ceiling, 0)))


def _best_of_each(gathered: list[Gathered]) -> dict[int, float]:
    """By picture, the most evidence that any of these readings has for it."""
    best: dict[int, float] = {}
    for picture, entry in (row for found in gathered for row in found.ranking.items()):
        best[picture] = max(best.get(picture, -inf), entry.total)
    return best


def _with_condition(entry: Evidence, met: Evidence | None) -> Evidence:
    """Pictures that surely show the example come first, ordered by the condition alone."""
    if met is None:
        return entry
    level = 2 * SURE if "verified" in entry.terms else min(entry.total, SURE)
    entry = entry.plus(surplus=level - entry.total, **met.terms)
    return replace(
        entry, verified=entry.verified and entry.total > 0, sources=entry.sources | met.sources
    )


def _without(entry: Evidence, shown: Evidence) -> Evidence:
    """A picture falls as far as it likely shows what is not wanted."""
    lost = entry.terms.get("without", 0) - UNWANTED * float(np.logaddexp(shown.total, 0))
    return replace(entry.plus(without=lost), verified=entry.verified and not shown.verified)


def score_of(evidence: float) -> float:
    """From 0 to 1."""
    return 0.5 + 0.5 * evidence / (abs(evidence) + SCORE_SPREAD)
