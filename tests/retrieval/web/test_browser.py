import re
import shutil
import subprocess

import pytest

from retrieval import Collection
from tests.conftest import ROOT
from tests.tools import COMMAND, outline_points

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect

CHROMIUM = (
    shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
)
HOSTILE = "<img src=x onerror=document.title='hacked'>\x1b[31m.jpg"

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="no Chromium on PATH: the page is not tested")


@pytest.fixture(scope="module")
def address(demo, tmp_path_factory):
    (folder := tmp_path_factory.mktemp("served") / "more").mkdir()
    shutil.copy(demo.folder / "snapshot.jpg", folder / HOSTILE)
    with Collection(folder.parent / "db") as collection:
        collection.merge(demo.db)
        collection.index(folder)
    command = [*COMMAND, "serve", "--port", "0", "--db", collection.path]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, cwd=ROOT) as server:
        yield next(found[0] for line in server.stderr if (found := re.search(r"http://\S+", line)))
        server.kill()


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=60_000)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser, address):
    page, problems = browser.new_page(), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on(
        "request",
        lambda request: request.url.startswith((address, "data:")) or problems.append(request.url),
    )
    page.goto(address)
    yield page
    assert (problems, page.title()) == ([], "contourdb")
    page.close()


def drag(page, target, shares):
    box = page.locator(target).bounding_box()
    for i, (x, y) in enumerate(shares):
        page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"])
        if not i:
            page.mouse.down()
    page.mouse.up()


def draw(page, thing):
    drag(page, "#pad", [(x / 640, y / 640) for x, y in outline_points(thing)])


def first_hit(page):
    expect(page.locator("#status")).to_contain_text("Searched by")
    return page.locator("#hits .card").first


def test_draw_open_a_hit_and_undo(page, demo):
    draw(page, "swan")
    assert first_hit(page).get_attribute("title") in demo.showing("swan")
    first_hit(page).click()
    expect(page.locator("#pair .links")).to_be_visible()
    expect(page.locator("#pair .segments")).to_be_hidden()
    page.get_by_label("All segments").check()
    expect(page.locator("#pair .segments")).to_be_visible()
    page.keyboard.press("Escape")
    page.keyboard.press("Control+z")
    expect(page.locator("#message")).to_contain_text("Draw what you are looking for")


def test_a_stale_answer_never_replaces_a_newer_one(page, demo):
    held = []
    page.route("**/search/drawing*", lambda route: held.append(route), times=1)
    draw(page, "swan")
    page.click("#clear")
    draw(page, "key")
    held[0].continue_()
    assert first_hit(page).get_attribute("title") in demo.showing("key")
    titles = {card.get_attribute("title") for card in page.locator("#hits .verified").all()}
    assert not titles & (demo.showing("swan") - demo.showing("key"))


def test_upload_and_drag_a_box(page, demo):
    page.set_input_files("#file", demo.scene(12))
    whole = float(first_hit(page).locator("rect[stroke]").get_attribute("width"))
    with page.expect_response(lambda response: "box=" in response.url):
        drag(page, "#photo", [(0.05, 0.3), (0.5, 0.85)])
    assert first_hit(page).get_attribute("title") == str(demo.scene(12))
    part = float(first_hit(page).locator("rect[stroke]").get_attribute("width"))
    assert (whole > 500, part) == (True, pytest.approx(0.45 * 640, abs=15))


def test_a_hostile_name_stays_text_in_hits_details_and_groups(page, demo):
    page.set_input_files("#file", demo.folder / "snapshot.jpg")
    expect(first_hit(page)).to_contain_text("<img src=x onerror")
    first_hit(page).click()
    expect(page.locator("#detail-name")).to_contain_text(r"\x1b[31m.jpg")
    page.click("#again")
    expect(page.locator("#hits .card").first).to_contain_text("scene-07.jpg")
    page.click("text=Groups")
    page.click("#find-groups")
    expect(page.locator("#group-list")).to_contain_text("<img src=x onerror")
    assert page.locator("img[src=x]").count() == 0


def test_a_file_that_is_no_picture_gets_a_reason(page):
    page.set_input_files("#file", __file__)
    expect(page.locator("#message")).to_contain_text("not a picture")
