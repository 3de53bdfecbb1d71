import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from retrieval import Collection
from tests.retrieval.web.pages import SIZES, Server
from tests.tools import clutter, exif_for, panorama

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


@pytest.fixture(params=["desktop", "phone"])
def size(request):
    return request.param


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
