import cv2
import numpy as np
import pytest
from PIL import Image

from graphs.extract import extract
from graphs.matching.shape.adaptation import Adapted
from graphs.matching.shape.edge_table import Contours
from graphs.matching.shape.match import ShapeQuery
from index.decoding.reading import read_picture
from retrieval import PictureError, Strokes, match
from retrieval.demo import THINGS, render, scene, sketch
from retrieval.options import Options
from retrieval.query import prepare
from tests.tools import encoded, outline_points, overlap, thing_svg, with_thing

GROUND = render(scene(7)[0]).crop((0, 330, 640, 480)).resize((640, 480))


def pen(width, colour="#000", ground="#fff", **pose):
    return thing_svg(
        "swan", f'fill="none" stroke="{colour}" stroke-width="{width}"', ground=ground, **pose
    )


def pencil_photo(desk=False, ruled=False):
    random, sheet = (
        np.random.default_rng(0),
        np.array(render(pen(0.7, "#777", "#faf3e4", pose="translate(320 240) scale(2.6)")), float),
    )
    if ruled:
        sheet[::22] = sheet[:, ::22] = np.minimum(sheet[0, 0], (190, 205, 228))
    if desk:
        paper = cv2.fillPoly(
            np.zeros((480, 640), np.uint8),
            [np.array([(70, 30), (590, 50), (570, 460), (50, 440)])],
            1,
        )
        sheet[paper == 0] = (
            (110, 70, 40) + 14 * np.sin(np.arange(480) / 3)[:, None, None] + 0 * sheet
        )[paper == 0]
    seen = sheet * np.linspace(0.62, 0.95, 640)[:, None] + random.normal(0, 3, sheet.shape)
    return encoded(Image.fromarray(seen.clip(0, 255).astype(np.uint8)), "JPEG")


FORMS = {
    "thin": lambda: render(pen(0.3)),
    "thick": lambda: render(pen(4.5)),
    "coloured": lambda: render(pen(1.5, "#e22", "#ffd")),
    "light on dark": lambda: render(pen(1.5, "#eee", "#132")),
    "small on its sheet": lambda: render(pen(2, pose="translate(110 90) scale(1.1)")),
    "silhouette": lambda: render(thing_svg("swan", 'fill="#25a"')),
    "transparent svg": lambda: pen(1, ground="none").encode(),
    "pencil photo": pencil_photo,
    "pencil photo with the desk": lambda: pencil_photo(desk=True),
    "pencil photo on squared paper": lambda: pencil_photo(ruled=True),
    "strokes": lambda: Strokes([outline_points("swan")]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_drawing_finds_the_same_pictures(scenes, demo, form):
    hits = scenes.search(FORMS[form](), len(wanted := demo.showing("swan")))
    assert hits.mode == "shape"
    assert {hit.path for hit in hits} == wanted


@pytest.mark.parametrize("thing", THINGS)
def test_only_pictures_that_show_the_thing_are_verified(scenes, demo, thing):
    verified = {hit.path for hit in scenes.search(demo.drawing(thing), 60, confident=True)}
    assert verified <= demo.showing(thing)
    assert len(verified) >= 0.8 * len(demo.showing(thing))


@pytest.mark.parametrize(
    ("pose", "expected"),
    [
        ("translate(500 120) scale(0.64)", {"mirrored": False, "angle": 0}),
        ("translate(200 300) scale(-2 2)", {"mirrored": True, "angle": 0}),
        ("translate(300 240) rotate(20) scale(2)", {"mirrored": False, "angle": 20}),
        ("translate(300 240) scale(2.6 2)", {"mirrored": False, "angle": 0}),
    ],
    ids=["a tenth of the side", "mirrored", "tilted", "stretched"],
)
def test_an_instance_is_boxed_with_its_pose(pose, expected):
    picture, box = with_thing(GROUND, "swan", pose)
    found = match(render(pen(1)), picture).matches[0]
    assert overlap(found.box, box) > 0.7
    assert found.pose["mirrored"] == expected["mirrored"]
    assert found.pose["angle"] == pytest.approx(expected["angle"], abs=7)
    assert found.contours


def test_each_of_several_instances_is_found():
    picture, boxes = GROUND, []
    for pose in ("120 130) scale(1.5", "480 110) scale(-1.1 1.1", "330 340) scale(2.1"):
        picture, box = with_thing(picture, "swan", f"translate({pose})")
        boxes.append(box)
    found = [find.box for find in match(render(pen(1)), picture).matches if find.confident]
    assert len(found) == 3
    assert all(max(overlap(box, other) for other in found) > 0.7 for box in boxes)


def test_mirroring_and_rotation_can_be_chosen():
    query = render(pen(1))
    mirrored, _ = with_thing(GROUND, "swan", "translate(300 240) scale(-2 2)")
    turned, box = with_thing(GROUND, "swan", "translate(300 240) rotate(130) scale(2)")
    assert not match(query, mirrored, mirror=False).confident
    assert not match(query, turned).confident
    assert overlap(match(query, turned, any_rotation=True).matches[0].box, box) > 0.7


def test_one_true_picture_among_many_is_first(scenes, demo):
    others = {str(path) for path in demo.pictures.iterdir()} - demo.showing("cat")
    for wanted in sorted(demo.showing("cat"))[:3]:
        assert scenes.search(demo.drawing("cat"), under=[wanted, *others])[0].path == wanted


def test_a_boxed_object_in_a_photo_is_searched_by_its_outline(scenes, demo):
    picture, box = with_thing(GROUND, "umbrella", "translate(300 240) scale(2.5)")
    hits = scenes.search(picture, 5, mode="shape", box=np.add(box, (-8, -8, 8, 8)))
    assert [hit.path in demo.showing("umbrella") for hit in hits] == [True] * 5


@pytest.mark.parametrize("size", [(256, 192), (1500, 1125)])
def test_a_drawings_rescaled_copy_ranks_first(small, demo, size):
    small.index(demo.folder / "drawings")
    for thing in THINGS:
        assert small.search(render(sketch(thing)).resize(size))[0].path == str(demo.drawing(thing))


def test_the_papers_method_gives_boxes_and_contours(scenes, demo):
    hit = scenes.search(demo.drawing("pine"), method="contours", levels=[3, 4])[0]
    assert hit.path in demo.showing("pine")
    assert len(hit.matches[0].contours) > 3


@pytest.mark.parametrize(
    "blank",
    [
        Image.new("RGB", (300, 300), "white"),
        cv2.circle(np.zeros((300, 300), np.uint8), (90, 90), 4, 255, -1),
        Strokes([]),
        Strokes([[(4, 4)]]),
    ],
    ids=["white", "dot", "no strokes", "one point"],
)
def test_a_blank_or_a_dot_is_a_clear_error(scenes, blank):
    with pytest.raises(PictureError, match="blank, or only a dot"):
        scenes.search(blank, mode="shape")


def test_inner_lines_tell_one_thing_from_its_like(empty):
    def bag(inner, style):
        shape = f'<path d="M20 30H80L90 90H10ZM35 30C35 5 65 5 65 30{inner}" {style}/>'
        return f'<svg viewBox="0 0 100 100">{shape}</svg>'.encode()

    inners = {"plain": "", "pocket": "M35 50H65V78H35Z", "cross": "M20 30L90 90M80 30L10 90"}
    for key, inner in inners.items():
        empty.add(bag(inner, 'fill="#c85" stroke="#421" stroke-width="2"'), key)
    for key, inner in inners.items():
        drawing = bag(inner, 'fill="none" stroke="#000" transform="translate(6 2) scale(.85 1)"')
        assert empty.search(drawing, mode="shape")[0].path == key


def test_an_adapted_drawing_takes_the_proportions_of_its_finds():
    squat = prepare(render(pen(1, pose="translate(320 240) scale(2.7 2.1)")), Options())
    query = ShapeQuery(squat.example.outline)
    picture, box = with_thing(GROUND, "swan", "translate(300 240) scale(2)")
    contours = Contours.of(extract(read_picture(picture).rgb))
    adapted = Adapted(query, [query.place(contours)[[0]]] * 12)
    true = prepare(render(pen(1)), Options()).example.outline.extent
    assert adapted.query.outline.extent == pytest.approx(true, rel=0.05)
    assert query.outline.extent != pytest.approx(true, rel=0.1)
    assert overlap(adapted.place(contours, None).boxes[0] * 640 / 512, box) > 0.7
