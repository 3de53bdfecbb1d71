"""Files and collections that change under an open page."""

import re
import shutil
import threading
from pathlib import Path

from playwright.sync_api import expect

from retrieval.links import linking
from tests.pages import first_hit, look_again, titles, visit


def copies(folder, number, count):
    for copy in range(count):
        shutil.copy(folder / f"{number}.jpg", folder / f"{number}-copy{copy:02}.jpg")


def test_groups_follow_the_disk(small, folder, serve, open_page):
    for number, count in ((0, 15), (1, 13), (2, 1)):
        copies(folder, number, count)
    small.index()
    page = open_page(serve(small).address + "#groups")
    groups, status = page.locator(".group"), page.locator("#groups-status")
    expect(status).to_contain_text("3 groups. 29 spare files")
    (folder / "2.jpg").unlink()
    expect(groups).to_have_count(2)
    (folder / "0-copy14.jpg").unlink()  # which is not on the screen
    look_again(page)
    expect(status).to_contain_text("2 groups. 27 spare files")
    for number in range(10):
        (folder / f"0-copy{number:02}.jpg").unlink()
    page.get_by_role("button", name="Show more of these").last.click()
    expect(groups.first.locator(".card")).to_have_text([re.compile("^1")] * 14)
    expect(groups.last.locator(".card")).to_have_text([re.compile("^0")] * 5)


def test_the_page_follows_other_processes_and_its_own_button(
    small, folder, demo, serve, open_page, cli
):
    (folder / "inner").mkdir()
    shutil.copy(demo.scene(7), folder / "inner/0.jpg")
    small.index()
    page = open_page(serve(small).address + "#browse")
    expect(page.locator("#pictures .facts")).to_have_text(["in photos", "in inner"])
    (folder / "inner/0.jpg").unlink()
    look_again(page)
    expect(page.locator("#pictures .mark")).to_have_text(["file missing"])
    shutil.copy(demo.scene(8), folder / "inner/new.jpg")
    cli("index")
    look_again(page)
    expect(page.locator("#pictures .card").last).to_have_text("new.jpg")
    expect(page.locator("#pictures .mark")).to_have_count(0)
    visit(page, "Groups")
    expect(page.locator("#groups-status")).to_contain_text("Not matched yet")
    cli("groups")
    look_again(page)
    expect(page.locator("#groups-status")).to_have_text("0 groups.")
    visit(page, "Search")
    page.set_input_files("#file", demo.scene(8))
    first_hit(page)
    (folder / "inner").rename(folder / "renamed")
    look_again(page)
    expect(first_hit(page).locator(".mark")).to_have_text("file missing")
    page.click("#update")
    expect(page.locator("#task")).to_contain_text("1 moved or copied")
    expect(first_hit(page)).to_have_attribute("title", str(folder / "renamed/new.jpg"))
    assert page.locator("#hits .mark").count() == 0
    page.get_by_role("button", name="Dismiss").click()
    expect(page.locator("#task")).to_be_hidden()


def test_finding_related_pictures_shows_its_progress_in_the_dialog(
    small, demo, serve, open_page, monkeypatch
):
    resume, make = threading.Event(), linking.make_miniatures
    monkeypatch.setattr(linking, "make_miniatures", lambda *given: resume.wait(60) and make(*given))
    page = open_page(serve(small).address)
    page.set_input_files("#file", demo.scene(1))
    first_hit(page).click()
    page.click("#find-related")
    expect(page.locator("#detail progress")).to_be_in_viewport()
    resume.set()
    expect(page.locator("#related-status")).to_have_text("None.")
    assert titles(page, "#related-graph") == [""]


def test_a_search_outlasts_a_renamed_query_and_a_deleted_example(small, folder, serve, open_page):
    page = open_page(serve(small).address + "#browse")
    page.locator("#pictures .card").first.click()
    unwanted = first_hit(page).get_attribute("title")
    page.get_by_role("button", name="Not this").first.click()
    expect(page.locator("#status")).to_contain_text("with 1 example")
    Path(unwanted).unlink()
    (folder / "0.jpg").rename(folder / "renamed.jpg")
    page.click("#update")
    expect(page.locator("#examples")).to_be_hidden()
    expect(page.locator("#status")).to_contain_text(" ms.")
    assert (len(titles(page, "#hits")), page.is_hidden("#problem")) == (4, True)


def test_pictures_that_failed_while_the_server_was_away_are_loaded_again(small, serve, open_page):
    page = open_page(serve(small).address)
    page.route("**/thumbnail", lambda route: route.abort())
    visit(page, "Browse")
    expect(page.locator("#pictures img").first).to_have_js_property("complete", True)
    page.route("**/api/status", lambda route: route.abort())
    look_again(page)
    expect(page.locator("#problem")).to_contain_text("Not connected")
    page.unroute_all()
    expect(page.locator("#pictures img").first).not_to_have_js_property("naturalWidth", 0)
