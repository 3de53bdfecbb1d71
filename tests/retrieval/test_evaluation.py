import json
import shutil
from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from retrieval import InputError, evaluate
from retrieval.evaluation import average_precision, found_rate, normalised_rank
from retrieval.manifests import read_manifest


def test_average_precision_counts_a_missing_picture_as_zero():
    assert average_precision([0, 2], 3) == pytest.approx((1 + 2 / 3) / 3)


def test_normalised_rank_is_zero_when_perfect_and_puts_the_missing_last():
    assert normalised_rank([0, 1, 2], 3, 39) == 0
    assert normalised_rank([0, 1], 3, 39) == pytest.approx((0 + 1 + 38 - 3) / (39 * 3))


def test_found_stops_once_the_false_boxes_pass_their_allowance():
    one, other = (0, 0, 10, 10), (50, 50, 60, 60)
    boxes = [one, one, (0, 0, 30, 30), other]  # true, claimed already, too loose, true
    hits = [
        SimpleNamespace(
            path="a", matches=[SimpleNamespace(box=box, score=-i) for i, box in enumerate(boxes)]
        )
    ]
    answers = {"a": np.array([one, other], np.float32)}
    assert (found_rate(hits, answers, 6), found_rate(hits, answers, 7)) == (0.5, 1)


def test_a_folder_of_groups_is_measured(demo, tmp_path):
    for number in range(3):
        (group := tmp_path / "groups" / str(number)).mkdir(parents=True)
        shutil.copy(demo.scene(number), group)
        Image.open(demo.scene(number)).crop((40, 40, 600, 440)).save(group / "crop.png")
    figures = evaluate(tmp_path / "groups")
    assert (figures["queries"], figures["mAP"], figures["top1"], figures["found"]) == (
        6,
        1,
        1,
        None,
    )


def test_a_manifest_is_measured_without_touching_the_default_collection(folder, demo, cli):
    shutil.copy(demo.scene(3), folder.parent / "query.jpg")
    relevant = {"photos/3.jpg": [[0, 0, 640, 480], [0, 0, 5, 5]]}
    (manifest := folder.parent / "set.json").write_text(
        json.dumps(
            {"folders": ["photos"], "queries": [{"query": "query.jpg", "relevant": relevant}]}
        )
    )
    figures = json.loads(cli("eval", manifest, "--json").stdout)
    assert (figures["mAP"], figures["found"], cli("info").returncode) == (1, 0.5, 2)
    assert (figures["verified_recall"], 0 < figures["verified_precision"] <= 1) == (1, True)


keys = st.sampled_from(["folders", "queries", "query", "relevant", "a\0"])
values = st.recursive(
    st.none() | st.integers() | keys,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(keys, inner),
)


@given(values, values)
def test_any_json_is_a_manifest_or_our_error(tmp_path_factory, folders, relevant):
    path = tmp_path_factory.getbasetemp() / "manifest.json"
    path.write_text(
        json.dumps({"folders": folders, "queries": [{"query": "q", "relevant": relevant}]})
    )
    with suppress(InputError):
        assert read_manifest(path).folders


def written(folder, *queries):
    (path := folder.parent / "set.json").write_text(
        json.dumps({"folders": [folder.name], "queries": queries})
    )
    return path


def test_a_manifest_may_box_ignore_and_have_no_answer(folder, demo):
    shutil.copy(demo.scene(4), folder / "unclear.png")
    Image.open(demo.scene(4)).crop((0, 60, 400, 460)).save(folder / "part.jpg")
    boxed = {"query": "photos/4.jpg", "box": [40, 100, 340, 420], "ignore": ["photos/unclear.png"]}
    figures = evaluate(
        written(
            folder,
            boxed | {"relevant": {"photos/part.jpg": [[40, 40, 340, 360]]}},
            {"query": str(demo.scene(3)), "relevant": {}},
        )
    )
    assert (figures["queries"], figures["mAP"], figures["first_box"]) == (2, 1, 1)
    assert (figures["verified_wrong"], figures["verified_precision"]) == (1, 0.5)


def test_words_alone_need_a_model_before_anything_is_indexed(folder):
    with pytest.raises(InputError, match="--model siglip2"):
        evaluate(written(folder, {"words": "a swan", "relevant": {}}))


def test_feedback_is_scored_on_the_pictures_that_were_not_judged(demo, tmp_path):
    (folder := tmp_path / "photos").mkdir()
    for number in range(16):
        shutil.copy(demo.scene(number), folder / f"{number}.jpg")
    wall = Image.new("RGB", (1280, 480))
    for left, number in ((0, 20), (640, 21)):
        wall.paste(Image.open(demo.scene(number)), (left, 0))
    wall.save(folder / "both.jpg")
    for number in range(10):  # they fill the first ten, so the far half is left unjudged
        wall.crop((8 * number, 0, 700 + 50 * number, 480)).save(folder / f"near{number}.jpg")
    wall.crop((760, 0, 1280, 480)).save(folder / "far.jpg")
    relevant = [f"photos/{name}.jpg" for name in ("both", "far", *map("near{}".format, range(10)))]
    figures = evaluate(
        written(folder, {"query": str(demo.scene(20)), "relevant": relevant}), feedback=1
    )
    assert figures["unjudged_mAP_before"] < figures["unjudged_mAP"] == 1
