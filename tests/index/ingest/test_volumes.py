import shutil

import pytest

from index.filesystems import Place
from tests.tools import listed, names


@pytest.fixture
def drive(small, folder, demo):
    """A folder below the root, with one picture."""
    (drive := folder / "drive").mkdir()
    shutil.copy(demo.scene(9), drive / "9.jpg")
    small.index()
    return drive


def test_a_mount_point_below_the_root_goes_offline(small, drive, demo, tmp_path):
    drive.rename(away := tmp_path / "away")
    drive.mkdir()
    for _ in range(2):
        report = small.index(prune=True)
        assert (report.offline, report.gone, report.pruned) == ([str(drive)], 0, 0)
    assert small.search(demo.scene(9))[0].offline
    away.replace(drive)
    assert (small.index().added, len(small)) == (0, 7)


def test_a_mount_point_that_vanishes_goes_offline(small, drive, tmp_path):
    small._store.places.update({bytes(drive): Place(1, 1, mounted=True)}, [])
    drive.rename(tmp_path / "away")
    for _ in range(2):
        assert (small.index(prune=True).offline, len(small)) == ([str(drive)], 7)


@pytest.mark.parametrize("delete", [shutil.rmtree, lambda drive: (drive / "9.jpg").unlink()])
def test_a_folder_that_was_emptied_or_deleted_is_not_offline(small, drive, delete):
    delete(drive)
    report = small.index()
    assert (report.offline, report.gone, len(small)) == ([], 1, 6)


def test_two_cards_take_turns_at_one_mount_point(small, folder, demo, tmp_path):
    (other := tmp_path / "other").mkdir()
    for number in range(3):
        shutil.copy(demo.scene(10 + number), other / f"{number}.jpg")

    def swap():
        folder.rename(tmp_path / "hand")
        other.rename(folder)
        (tmp_path / "hand").rename(other)
        return small.index(prune=True)

    report = swap()
    assert (report.added, report.pruned, "another drive" in report.notes[0]) == (3, 0, True)
    earlier, later = small.search(demo.scene(0))[0], small.search(demo.scene(10))[0]
    assert (earlier.path, earlier.offline) == (f"{folder} (earlier 1)/0.jpg", True)
    assert (later.path, later.offline) == (f"{folder}/0.jpg", False)
    assert (swap().added, len(small), len(small.info()["roots"])) == (0, 9, 2)
    assert small.search(demo.scene(0))[0].path == f"{folder}/0.jpg"


def test_a_folder_restored_from_a_copy_is_the_same_folder(small, folder, tmp_path):
    folder.rename(tmp_path / "old")
    shutil.copytree(tmp_path / "old", folder, copy_function=shutil.copyfile)
    report = small.index()
    assert (report.reused, report.notes, len(small), len(small.info()["roots"])) == (6, [], 6, 1)


@pytest.mark.parametrize("unplugged", [False, True])
def test_a_links_target_is_deleted_or_unplugged(small, folder, demo, tmp_path, unplugged):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    (folder / "link.jpg").symlink_to(target := shutil.copy(demo.scene(9), elsewhere))
    small.index()
    if unplugged:
        elsewhere.rename(tmp_path / "away")
        elsewhere.mkdir()
    else:
        (elsewhere / target).unlink()
    for _ in range(2):
        small.index(prune=True)
        assert ("link.jpg" in listed(small)) == unplugged
    assert ("link.jpg" in names(small.search(demo.scene(9)))) == unplugged
