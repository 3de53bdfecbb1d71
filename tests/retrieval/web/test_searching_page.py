import csv
import re
import shutil

import pytest
from playwright.sync_api import expect

from tests.pages import (
    ON_BOTH,
    download,
    drag,
    draw,
    first_hit,
    narrow,
    tick,
    titles,
    visit,
)
from tests.tools import clutter


@ON_BOTH
def test_back_and_reload_keep_the_drawing_and_its_hits(page, demo):
    draw(page, "swan")
    assert first_hit(page).get_attribute("title") in demo.showing("swan")
    ink, hits = page.get_attribute("#ink", "d"), titles(page, "#hits")
    first_hit(page).click()
    expect(page.locator("#pair .links")).to_be_visible()
    expect(page.locator("#pair .segments")).to_be_hidden()
    page.get_by_label("All segments").check()
    expect(page.locator("#pair .segments")).to_be_visible()
    page.reload()
    expect(page.locator("#pair .links")).to_be_visible()
    page.go_back()
    expect(page.locator("#detail")).to_be_hidden()
    first_hit(page)
    assert (page.get_attribute("#ink", "d"), titles(page, "#hits")) == (ink, hits)


def test_a_stale_answer_never_replaces_a_newer_one(page, demo):
    held = []
    page.route("**/search/drawing*", lambda route: held.append(route), times=1)
    draw(page, "swan")
    expect(page.locator("#status")).to_have_text("Searching…")
    page.click("#clear")
    draw(page, "key")
    first_hit(page)
    held[0].continue_()
    assert first_hit(page).get_attribute("title") in demo.showing("key")


@ON_BOTH
def test_a_photo_and_its_box_outlast_its_file_and_a_reload(page, demo, tmp_path):
    page.set_input_files("#file", shutil.copy(demo.scene(12), tmp_path / "query.jpg"))
    whole = float(first_hit(page).locator("rect[stroke]").get_attribute("width"))
    (tmp_path / "query.jpg").unlink()
    with page.expect_response(lambda response: "box=" in response.url):
        drag(page, "#photo", [(0.05, 0.3), (0.5, 0.85)])
    page.reload()
    assert first_hit(page).get_attribute("title") == str(demo.scene(12))
    part = float(first_hit(page).locator("rect[stroke]").get_attribute("width"))
    assert (whole > 500, part) == (True, pytest.approx(0.45 * 640, abs=15))


@ON_BOTH
def test_a_picture_is_searched_as_a_photo_or_as_a_drawing(page, demo):
    page.set_input_files("#file", demo.drawing("swan"))
    expect(page.locator("#status")).to_contain_text("by outline")
    tick(page, "As a photo")
    expect(page.locator("#status")).to_contain_text("by photo")


def test_every_verified_hit_is_within_reach_and_can_be_exported(empty, serve, open_page, tmp_path):
    (folder := tmp_path / "burst").mkdir()
    for number in range(65):
        clutter(0).crop((number, 0, 440 + number, 384)).save(folder / f"{number}.jpg")
    empty.index(folder)
    page = open_page(serve(empty).address)
    page.set_input_files("#file", folder / "30.jpg")
    expect(page.locator("#status")).to_contain_text("24 pictures verified so far")
    page.click("#more-hits")
    expect(page.locator("#status")).to_contain_text("65 pictures verified.")
    expect(page.locator("#more-hits")).to_be_hidden()
    files = [download(page, name) for name in ("Export CSV", "Export report")]
    assert [row["path"] for row in csv.DictReader(files[0].splitlines())] == titles(page, "#hits")
    assert files[1].count("<figure>") == 66


def test_a_hostile_name_stays_text_in_hits_details_and_groups(page, demo):
    page.set_input_files("#file", demo.folder / "snapshot.jpg")
    expect(first_hit(page)).to_contain_text("<img src=x onerror")
    first_hit(page).click()
    expect(page.locator("#detail-name")).to_contain_text(r"\x1b[31m.jpg")
    page.click("#again")
    expect(page.locator("#hits .card").first).to_contain_text("scene-07.jpg")
    visit(page, "Groups")
    page.get_by_role("button", name="Scenes").click()
    expect(page.locator("#groups-list")).to_contain_text("wall1.jpg")
    visit(page, "Browse")
    narrow(page, "Name", "<img")
    expect(page.locator("#pictures .card")).to_have_count(1)
    assert page.locator("img[src=x]").count() == 0


def test_errors_are_in_plain_words_and_in_a_live_region(page):
    page.set_input_files("#file", __file__)
    expect(page.get_by_role("alert").filter(has_text="not a picture")).to_contain_text(
        "this picture: it is not"
    )


def test_words_say_how_to_add_a_model(page, archive):
    page.get_by_label("Words").fill("a swan")
    expect(page.locator("#words-hint")).to_contain_text(
        f"index --model siglip2 --db {archive.collection.path}"
    )


def test_a_stroke_whose_pen_is_down_is_searched_undone_redone_and_cleared(page):
    page.focus("#pad")
    for key in ["Space", *["ArrowRight"] * 3, *["ArrowDown"] * 3, *["ArrowLeft"] * 2]:
        page.keyboard.press(key)
    first_hit(page)
    page.keyboard.press("Control+z")
    expect(page.locator("#ink")).to_have_attribute("d", "")
    expect(page.locator("#message")).to_contain_text("Draw what you are looking for")
    page.keyboard.press("Control+Shift+z")
    expect(page.locator("#ink")).to_have_attribute("d", re.compile("L315,345$"))
    for key in ("Space", "ArrowUp"):
        page.keyboard.press(key)
    page.click("#clear")
    expect(page.locator("#ink")).to_have_attribute("d", "")


PASTE = """() => {
  const clipboardData = new DataTransfer();
  clipboardData.items.add(new File(["x"], "x.png"));
  document.dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
}"""


def test_undo_and_paste_do_nothing_unseen(page):
    draw(page, "key")
    first_hit(page).click()
    ink = page.get_attribute("#ink", "d")
    for leave in (
        lambda: page.keyboard.press("Escape") or visit(page, "Browse"),
        lambda: visit(page, "Search"),
    ):
        page.keyboard.press("Control+z")
        page.evaluate(PASTE)
        leave()
    assert (page.get_attribute("#ink", "d"), page.is_visible("#pad")) == (ink, True)
    page.evaluate(PASTE)
    expect(page.locator("#problem")).to_contain_text("not a picture")


def test_an_empty_collection_says_what_fills_it(empty, folder, serve, open_page):
    page = open_page(serve(empty).address)
    expect(page.locator("#empty")).to_contain_text(f"contourdb index FOLDER --db {empty.path}")
    expect(page.locator("#pad")).to_be_hidden()
    empty.index(folder)
    expect(page.locator("#pad")).to_be_visible()


def test_related_pictures_are_a_graph_to_click_through(page, archive):
    page.set_input_files("#file", archive.folder / "wall2.jpg")
    first_hit(page).click()
    page.locator("#related-graph").get_by_title("wall1.jpg").click()
    page.locator("#related-graph").get_by_title("wall0.jpg").click()
    expect(page.locator("#related-graph").get_by_title("wall0-crop.jpg")).to_contain_text(
        "a part of it"
    )
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.click("#copy-path")
    assert page.evaluate("navigator.clipboard.readText()") == str(archive.folder / "wall0.jpg")
    page.go_back()
    expect(page.locator("#detail-name")).to_contain_text("wall1.jpg")
    page.get_by_role("button", name="Close").click()
    expect(page.locator("#detail")).to_be_hidden()
