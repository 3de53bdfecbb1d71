"""Splitting a query's words into what is wanted and what is not. The model reads no negation."""

import re
import unicodedata
from typing import NamedTuple

_MINUS = re.compile(r"(?<!\S)-(?:\"([^\"]+)\"|([^\W\d][^\s,;]*))")
_NEGATION = re.compile(
    r"(?:\b(?:but|and|with)\s+)*(?<![\w-])(?:not|no|without)\s+([^,;.!?]+?)"
    r"(?=\s+(?:but|(?:and|or)\s+(?:not|no|without))\s|\s*[,;.!?]|\s*$)",
    re.IGNORECASE,
)
_QUOTED = re.compile(r'("[^"]*")')


class Phrases(NamedTuple):
    wanted: str
    unwanted: list[str]
    negated: list[str]  # those of the unwanted that followed "not", "no" or "without"


def normalised(text: str) -> str:
    """With accents composed, letters of the usual width, and single spaces."""
    return " ".join(unicodedata.normalize("NFKC", text).split())


def phrases_of(words: str) -> Phrases:
    """A negation inside quotes, or with nothing before it, is a part of what is wanted.

    The model knows "no parking" as a sign.
    """
    text = normalised(words)
    minus = [quoted or bare for quoted, bare in _MINUS.findall(text)]
    pieces, negated = _QUOTED.split(_MINUS.sub("", text)), list[str]()
    for place in range(0, len(pieces), 2):
        start = 0 if place else _past_first_word(pieces[0])
        negated += _NEGATION.findall(pieces[place][start:])
        pieces[place] = pieces[place][:start] + _NEGATION.sub("", pieces[place][start:])
    wanted = normalised("".join(pieces))
    return Phrases(wanted.strip(" ,;.") if minus or negated else wanted, minus + negated, negated)


def _past_first_word(text: str) -> int:
    """An article does not count, so that "a no entry sign" is whole."""
    first = re.match(r"\s*(?:(?:an?|the)\s+)?\S*", text, re.IGNORECASE)
    return first.end() if first else 0
