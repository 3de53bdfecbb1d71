import shutil

import pytest

from retrieval import Collection, InputError, search_collections
from tests.tools import names, ranking


def test_remove_forgets_pictures_and_leaves_the_files(small, folder, demo):
    assert small.remove(folder / "0.jpg") == 1
    assert "0.jpg" not in names(small.search(demo.scene(0)))
    with pytest.raises(InputError, match="Nothing was removed"):
        small.remove(folder / "1.jpg", folder / "typo.jpg")
    assert small.remove(folder) == 5
    assert (small.info()["graphs"], small.info()["roots"], small.check()) == (0, [], [])
    assert (len(list(folder.iterdir())), list(small.path.rglob("*.jpg"))) == (6, [])


def test_relocate_follows_a_moved_root(small, folder, demo):
    folder.rename(moved := folder.with_name("moved"))
    assert small.relocate(folder, moved) == 6
    hit = small.search(demo.scene(0))[0]
    assert (hit.path, hit.offline, small.index().added) == (str(moved / "0.jpg"), False, 0)


def test_rebuild_and_backup_keep_the_hits(small, demo, tmp_path):
    expected = ranking(small.search(demo.drawing("key")))
    small.rebuild()
    small.backup(tmp_path / "copy")
    with Collection(tmp_path / "copy") as copy:
        assert (
            ranking(copy.search(demo.drawing("key")))
            == ranking(small.search(demo.drawing("key")))
            == expected
        )
    with pytest.raises(InputError, match="already exists"):
        small.backup(tmp_path / "copy")


def test_two_collections_searched_as_one_rank_as_their_merger_does(small, demo, tmp_path):
    (more := tmp_path / "more").mkdir()
    for number in range(6, 12):
        shutil.copy(demo.scene(number), more)
    with Collection(tmp_path / "other") as other:
        other.index(more)
        together = ranking(next(search_collections([small, other], [demo.scene(5)], 20)))
        shutil.rmtree(more)
        assert (small.merge(other), small.merge(other), len(small)) == (6, 0, 12)
    assert ranking(small.search(demo.scene(5), 20)) == together
    assert small.check() == []


def test_relocating_to_the_wrong_folder_is_refused(small, folder, demo):
    with pytest.raises(InputError, match="None of the pictures"):
        small.relocate(folder, demo.pictures)


def test_merging_two_pictures_of_one_path_is_reported(small, folder, demo, tmp_path, caplog):
    shutil.copy(demo.scene(9), folder / "0.jpg")
    with Collection(tmp_path / "later") as later:
        later.index(folder)
        later.merge(small)
    assert "a different picture in each collection: 1" in caplog.text


@pytest.mark.parametrize("indexed", [False, True])
def test_relocating_onto_other_pictures_of_the_same_names_is_refused(small, folder, demo, indexed):
    (other := folder.with_name("other")).mkdir()
    for number in range(6):
        shutil.copy(demo.scene(10 + number), other / f"{number}.jpg")
    if indexed:
        small.index(other)
    before = small.list()
    with pytest.raises(InputError, match="Nothing was changed"):
        small.relocate(folder, other)
    assert small.list() == before


def test_a_path_through_a_missing_folder_names_nothing(small, folder):
    with pytest.raises(InputError, match="no folder"):
        small.remove(folder / "typo" / "..")
    assert len(small) == 6


def test_remove_leaves_no_trace_of_a_file_or_of_its_earlier_version(small, folder, demo):
    (secret := folder / "secret-folder").mkdir()
    for number in range(300):
        (secret / f"secret-{number}.txt").touch()
    for number in (8, 9):
        shutil.copy(demo.scene(number), secret / "secret.jpg")
        small.index()
    small.remove(secret)
    assert (small.info()["graphs"], len(list(small.path.rglob("*.jpg")))) == (6, 6)
    small.close()
    files = [path for path in small.path.rglob("*") if path.is_file()]
    assert [path for path in files if b"secret" in path.read_bytes()] == []


def test_a_collection_and_its_backup_are_their_owners_alone(small, tmp_path):
    small.backup(tmp_path / "copy")
    for top in (small.path, tmp_path / "copy"):
        assert [path for path in (top, *top.rglob("*")) if path.stat().st_mode & 0o077] == []
