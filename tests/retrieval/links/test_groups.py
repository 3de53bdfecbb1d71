import shutil

import cv2
import numpy as np
from PIL import Image

from tests.tools import clutter


def test_groups_tell_duplicates_from_scenes_and_grow_incrementally(small, folder):
    for number in range(6):
        clutter(number).save(folder / f"{number}.jpg")
    shutil.copy(folder / "0.jpg", folder / "0-copy.jpg")
    Image.open(folder / "1.jpg").reduce(2).save(folder / "1-small.jpg")
    small.index()

    def found():
        return [
            (group.kind, sorted(path.rpartition("/")[2] for path in group.paths))
            for group in small.groups(progress=lambda *report: totals.append(report[2]))
        ]

    totals, duplicates = (
        [],
        [("duplicate", ["0-copy.jpg", "0.jpg"]), ("duplicate", ["1-small.jpg", "1.jpg"])],
    )
    assert found() == duplicates
    Image.open(folder / "2.jpg").rotate(10).crop((50, 50, 460, 340)).save(folder / "2-view.jpg")
    small.index()
    assert found() == [*duplicates, ("scene", ["2-view.jpg", "2.jpg"])]
    assert (totals[0], totals[-1]) == (7, 1)


def test_the_only_copy_of_a_moved_picture_is_no_duplicate(small, folder, demo):
    folder.rename(moved := folder.with_name("renamed"))
    small.index(moved)
    assert [group for group in small.groups() if group.kind == "duplicate"] == []
    assert [hit.offline for hit in small.search(demo.scene(0), 2)] == [False, True]


def test_one_form_with_two_names_on_it_is_no_duplicate(empty):
    for name in ("Alice Smith", "Robert Jones"):
        form = cv2.rectangle(np.array(clutter(0)), (20, 170), (300, 215), (255, 255, 255), -1)
        empty.add(
            cv2.putText(form, name, (30, 200), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (0, 0, 90), 2), name
        )
    assert [group.kind for group in empty.groups()] == ["scene"]
