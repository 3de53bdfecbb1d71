import pickle
from dataclasses import asdict

import numpy as np
import pytest
from PIL import Image, ImageOps
from threadpoolctl import threadpool_info, threadpool_limits

from retrieval import InputError, PictureError, match
from tests.tools import clutter, encoded, names, overlap, ranking

COPIES = {
    "mirrored": (ImageOps.mirror, {"mirrored": True, "angle": 0}),
    "turned": (lambda image: image.rotate(90, expand=True), {"mirrored": False, "angle": 90}),
    "grey": (ImageOps.grayscale, {"mirrored": False, "angle": 0}),
    "half": (lambda image: image.crop((0, 0, 320, 480)), {"mirrored": False, "angle": 0}),
    "recompressed": (
        lambda image: encoded(image, "JPEG", quality=20),
        {"mirrored": False, "angle": 0},
    ),
}


@pytest.mark.parametrize("kind", COPIES)
def test_an_edited_copy_finds_its_original_with_the_right_pose(scenes, demo, kind):
    edit, pose = COPIES[kind]
    hits = scenes.search(edit(Image.open(demo.scene(4))))
    assert (hits.mode, names(hits)[0], hits[0].confident) == ("scene", "scene-04.jpg", True)
    assert hits[0].matches[0].pose == pytest.approx({"scale": 1, **pose}, rel=0.04, abs=0.9)


def test_a_boxed_part_is_found_small_in_a_larger_scene(small, demo):
    ground = Image.open(demo.scene(30)).resize((1280, 960))
    ground.paste(
        Image.open(demo.scene(7)).crop((100, 120, 580, 440)).resize((420, 280)), (700, 100)
    )
    small.add(ground, "composite")
    hit = small.search(demo.scene(7), box=(100, 120, 580, 440))[0]
    found = hit.matches[0]
    assert (hit.path, overlap(found.box, (700, 100, 1120, 380)) > 0.85) == ("composite", True)
    points, transform = np.array(found.points), np.array(found.transform)
    assert (
        np.median(np.abs(points[:, :2] @ transform[:, :2].T + transform[:, 2] - points[:, 2:])) < 6
    )


def test_a_scene_that_is_absent_has_no_confident_hit(scenes):
    assert [len(hits) for hits in scenes.search_many(map(clutter, range(10)), confident=True)] == [
        0
    ] * 10


def test_a_query_is_never_its_own_hit_and_hits_name_their_sources(scenes, demo):
    assert "scene-04.jpg" not in names(scenes.search(demo.scene(4), 100))
    hits = scenes.search(demo.scene(4).read_bytes(), 100, thorough=True)
    assert hits[0].sources == ["appearance", "regions", "structures"]
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
    assert [hit.rank for hit in hits] == list(range(1, 61))


def test_many_queries_give_what_each_gives_alone(scenes, demo):
    queries = [demo.scene(number) for number in range(8)]
    assert list(map(ranking, scenes.search_many(queries))) == [
        ranking(scenes.search(query)) for query in queries
    ]


def test_under_keeps_to_a_folder_and_not_to_its_namesakes(small, folder, demo):
    small.index(demo.pictures)
    assert len(small.search(demo.scene(9), 100, under=folder)) == 6
    (namesake := folder.with_name("photo")).mkdir()
    assert small.search(demo.scene(9), under=namesake) == []


def test_by_regions_a_copy_is_first_and_a_picture_with_none_is_last(small, demo):
    small.add(Image.new("RGB", (64, 64)), "blank")
    hits = names(small.search(Image.open(demo.scene(3)).resize((900, 675)), method="regions"))
    assert (hits[0], hits[-1]) == ("3.jpg", "blank")


def test_match_needs_no_collection(demo):
    assert match(demo.folder / "snapshot.jpg", demo.scene(7)).confident
    assert not match(demo.folder / "snapshot.jpg", demo.scene(8)).confident


@pytest.mark.parametrize(
    "options",
    [
        {"top": 0},
        {"mode": "sketch"},
        {"levels": [5]},
        {"box": (1, 2, 3)},
        {"box": (0, 0, 9, float("nan"))},
    ],
)
def test_wrong_options_are_input_errors(scenes, demo, options):
    with pytest.raises(InputError):
        scenes.search(demo.scene(0), **options)


@pytest.mark.parametrize("array", [np.zeros((0, 5, 3)), np.zeros((3, 50, 50)), np.zeros(9)])
def test_a_misshapen_array_is_explained(scenes, array):
    with pytest.raises(PictureError, match="shape"):
        scenes.search(array)


def test_only_a_cut_file_loses_the_grey_rows_at_its_end(scenes, demo):
    (rgb := np.array(Image.open(demo.scene(3))))[300:] = 128
    cut = demo.scene(3).read_bytes()
    whole, short = (
        scenes.search(one).prepared.example.picture for one in (rgb, cut[: len(cut) // 2])
    )
    assert (whole.box[3], short.box[3] < 400) == (480, True)


def test_the_callers_libraries_are_not_held_back_between_results(scenes, demo):
    with threadpool_limits(2, "blas"):
        for _ in scenes.search_many([demo.scene(1)] * 5, 1):
            assert {
                one["num_threads"] for one in threadpool_info() if one["user_api"] == "blas"
            } == {2}


def test_results_are_plain_data(scenes, demo):
    results = scenes.search(demo.folder / "snapshot.jpg", 2)
    again = pickle.loads(pickle.dumps(results))
    assert (again, again.mode, again._repr_html_()) == (results, "scene", None)
    assert asdict(results[0]) == results[0].as_json()  # from which pandas makes its rows
