import numpy as np

from tests.tools import clutter


def test_a_frame_is_searchable_at_once_and_its_key_can_be_reused(small, demo):
    first, second = (np.asarray(clutter(number)) for number in (8, 9))
    small.add(first, key="camera/1")
    assert small.search(first)[0].path == "camera/1"
    small.add(second, key="camera/1")
    small.index(prune=True)
    assert small.search(first, confident=True) == []
    assert (small.search(second)[0].path, small.info()["graphs"]) == ("camera/1", 7)


def test_a_key_is_no_folder(empty, demo):
    for number, key in enumerate(["cam", "cam/1"]):
        empty.add(demo.scene(number), key)
    assert (empty.remove("cam", "cam"), [row["path"] for row in empty.list()]) == (1, ["cam/1"])
