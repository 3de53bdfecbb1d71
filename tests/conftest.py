import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from retrieval import Collection
from retrieval.demo import draw_demo

ROOT = Path(__file__).parent.parent

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def private_default_collection(tmp_path, monkeypatch):
    monkeypatch.setenv("CONTOURDB_DB", str(tmp_path / "default.contourdb"))
    monkeypatch.setenv("PYTHONPATH", str(ROOT))


class Demo:
    """The demo's pictures, indexed once. Tests must change neither."""

    def __init__(self, folder):
        self.folder, self.shown = folder, draw_demo(folder)
        self.db, self.pictures = folder / "collection", folder / "pictures"
        with Collection(self.db) as collection:
            collection.index(self.pictures)

    def scene(self, number):
        return self.pictures / f"scene-{number:02}.jpg"

    def drawing(self, thing):
        return self.folder / "drawings" / f"{thing}.png"

    def showing(self, thing):
        return {str(self.pictures / name) for name, things in self.shown.items() if thing in things}


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    return Demo(tmp_path_factory.mktemp("demo").resolve())


@pytest.fixture(scope="session")
def scenes(demo):
    with Collection(demo.db) as collection:
        yield collection


@pytest.fixture
def folder(demo, tmp_path):
    """Six scenes that a test may change, as 0.jpg to 5.jpg."""
    (folder := tmp_path.resolve() / "photos").mkdir()
    for number in range(6):
        shutil.copy(demo.scene(number), folder / f"{number}.jpg")
    return folder


@pytest.fixture
def empty(tmp_path):
    with Collection(tmp_path / "default.contourdb") as collection:
        yield collection


@pytest.fixture
def small(empty, folder):
    empty.index(folder)
    return empty


@pytest.fixture
def cli(monkeypatch, capfd):
    """Runs the command line in this process, and returns what a shell would see."""
    import cli

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["contourdb", *map(str, arguments)])
        capfd.readouterr()
        with pytest.raises(SystemExit) as ended:
            cli.main()
        sys.stdout.flush()
        return subprocess.CompletedProcess(arguments, ended.value.code or 0, *capfd.readouterr())

    return run
