import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings
from playwright.sync_api import expect, sync_playwright

from retrieval import Collection
from retrieval.demo import draw_demo
from tests.pages import SIZES, Server

ROOT = Path(__file__).parent.parent

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
# A run in a shell's background ignores Ctrl-C, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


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


CHROMIUM = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("no Chromium on PATH: the page is not tested")
    expect.set_options(timeout=30_000)
    with sync_playwright() as driver:
        names = "--host-resolver-rules=MAP archive.test 127.0.0.1"
        yield driver.chromium.launch(executable_path=CHROMIUM, args=[names, "--no-proxy-server"])


@pytest.fixture
def size():
    """Of the browser's window. A test that depends on it has this as a parameter."""
    return "desktop"


@pytest.fixture
def open_page(browser, size):
    """The page may raise no error, and load nothing from elsewhere."""
    width, height = SIZES[size]
    context, problems = (
        browser.new_context(
            viewport={"width": width, "height": height}, has_touch=size != "desktop"
        ),
        [],
    )

    def run(address):
        page, own = (
            context.new_page(),
            (address.partition("#")[0].partition("?")[0], "data:", "blob:"),
        )
        page.on("pageerror", lambda error: problems.append(error))
        page.on(
            "request", lambda request: request.url.startswith(own) or problems.append(request.url)
        )
        page.goto(address)
        return page

    yield run
    assert (problems, {page.title() for page in context.pages} - {"contourdb"}) == ([], set())
    context.close()


@pytest.fixture
def serve():
    servers = []
    yield lambda *arguments: servers.append(Server(*arguments)) or servers[-1]
    for server in servers:
        server.stop()
