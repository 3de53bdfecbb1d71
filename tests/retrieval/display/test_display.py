import os
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from retrieval import InputError
from retrieval.display.svg import pair_svg
from retrieval.display.terminal import printable
from retrieval.values import parse_numbers


@given(st.binary(max_size=30))
def test_any_name_is_printed_without_control_characters(name):
    shown = printable(os.fsdecode(name)).encode()
    assert not any(byte < 32 or byte == 127 for byte in shown)


def test_other_scripts_are_left_alone_and_disguises_are_not():
    assert printable("写真 é.jpg") == "写真 é.jpg"
    assert printable("\u202egpj\x1b\udce9") == r"\u202egpj\x1b\xe9"


@given(
    st.lists(st.integers(-9999, 9999), max_size=5),
    st.sampled_from([",", ", ", " "]),
    st.sampled_from(["{}", "[{}]", " ({}) "]),
)
def test_numbers_are_read_as_people_type_them(numbers, comma, frame):
    assert parse_numbers(frame.format(comma.join(map(str, numbers))), "--box", "1") == numbers


def test_words_are_not_numbers():
    with pytest.raises(InputError, match="--box"):
        parse_numbers("10x20", "--box", "1")


def test_hits_show_themselves_in_a_notebook_with_names_as_text(empty, demo):
    empty.add(demo.scene(7), "<script>alert(1)")
    hits = empty.search(demo.folder / "snapshot.jpg")
    for html in (hits._repr_html_(), hits[0]._repr_html_()):
        assert ("<script" in html, "&lt;script" in html, "data:image/jpeg" in html) == (
            False,
            True,
            True,
        )


def test_the_drawn_box_is_the_hits_box(scenes, demo):
    hit = scenes.search(demo.drawing("cat"))[0]
    drawn = ElementTree.fromstring(pair_svg(hit, "picture")).findall(".//{*}rect[@stroke]")[-1]
    x0, y0, x1, y1 = hit.matches[0].box
    assert [float(drawn.get(name)) for name in ("x", "y", "width", "height")] == [
        x0,
        y0,
        x1 - x0,
        y1 - y0,
    ]
