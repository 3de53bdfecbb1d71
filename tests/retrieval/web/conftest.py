import shutil

import pytest

from retrieval import Collection
from tests.pages import Server
from tests.tools import clutter, exif_for, panorama


@pytest.fixture(scope="session")
def archive(demo, tmp_path_factory):
    """The demo, and a folder with a long path, a hostile name, copies and views. Linked."""
    top = tmp_path_factory.mktemp("served").resolve()
    (folder := top / ("a_folder_with_a_long_name_" * 6)).mkdir()
    shutil.copy(
        demo.folder / "snapshot.jpg",
        folder / "<img src=x onerror=document.title='hacked'>\x1b[31m.jpg",
    )
    for number, view in enumerate(views := panorama(steps=3)):
        view.save(
            folder / f"wall{number}.jpg", quality=90, exif=exif_for(f"202{number}:05:06 07:08:09")
        )
    views[0].reduce(2).save(folder / "wall0-small.jpg", quality=90)
    views[0].crop((0, 40, 250, 340)).save(folder / "wall0-crop.jpg", quality=90)
    for name in ("twin-a.jpg", "twin-b.jpg"):
        clutter(1).save(folder / name)
    with Collection(top / "db") as collection:
        collection.merge(demo.db)
        collection.index(folder)
        collection.groups()
        server = Server(collection)
        server.folder = folder
        yield server
        server.stop()


@pytest.fixture
def page(open_page, archive):
    return open_page(archive.address)
