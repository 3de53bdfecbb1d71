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
