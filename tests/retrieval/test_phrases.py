import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from retrieval.phrases import phrases_of


@pytest.mark.parametrize(
    ("words", "wanted", "unwanted"),
    [
        ("An animal, not a giraffe", "An animal", ["a giraffe"]),
        ("an animal but not a giraffe", "an animal", ["a giraffe"]),
        ("a street with no cars and no people", "a street", ["cars", "people"]),
        ("a beach without people, at dusk", "a beach , at dusk", ["people"]),
        ('animal -giraffe -"teddy bear"', "animal", ["giraffe", "teddy bear"]),
        ("a black-and-white x-ray at -5 degrees", "a black-and-white x-ray at -5 degrees", []),
        ("a no entry sign", "a no entry sign", []),
        ('a sign that says "do not enter"', 'a sign that says "do not enter"', []),
        ("a forget-me-not flower on a piano", "a forget-me-not flower on a piano", []),
        (unicodedata.normalize("NFD", "Schwäne"), "Schwäne", []),
        ("\uff53\uff57\uff41\uff4e", "swan", []),
    ],
)
def test_words_are_split_into_wanted_and_unwanted(words, wanted, unwanted):
    assert phrases_of(words)[:2] == (wanted, unwanted)


@given(st.lists(st.sampled_from(["a", "not", "no", "-cat", '"', "dog", ",", "but", "-"])))
def test_no_word_is_made_up(words):
    phrases = phrases_of(" ".join(words))
    kept = " ".join([phrases.wanted, *phrases.unwanted]).split()
    assert kept.count("dog") == words.count("dog")
    assert all(phrase.strip() for phrase in phrases.unwanted)
