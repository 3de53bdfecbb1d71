import re
import shutil
import threading

import pytest
from playwright.sync_api import expect

from retrieval.links import linking
from tests.pages import (
    download,
    first_hit,
    narrow,
    titles,
    visit,
)
from tests.tools import clutter, encoded


@pytest.fixture
def many(empty, tmp_path):
    """200 files of two tiny pictures."""
    (folder := tmp_path.resolve() / "many").mkdir()
    tiny = [encoded(clutter(seed).reduce(8), "JPEG") for seed in range(2)]
    for number in range(200):
        (folder / f"{number:03}.jpg").write_bytes(tiny[number % 2])
    empty.index(folder)
    return folder


def test_browse_keeps_its_place_takes_in_new_pictures_and_jumps(many, empty, serve, open_page):
    page = open_page(serve(empty).address + "#browse")
    cards = page.locator("#pictures .card")
    expect(cards).to_have_count(60)
    for name in ("000-new.jpg", "100-new.jpg"):
        shutil.copy(many / "000.jpg", many / name)
    empty.index()
    page.click("#more-pictures")
    expect(cards).to_have_count(120)
    assert titles(page, "#pictures") == sorted(map(str, many.iterdir()))[:120]
    cards.nth(110).scroll_into_view_if_needed()
    place = page.evaluate("scrollY")
    cards.nth(110).click()
    expect(page.locator("#photo")).to_be_visible()
    for back in (page.go_back, page.reload):
        back()
        expect(cards.nth(110)).to_be_in_viewport()
        assert page.evaluate("scrollY") == place > 1000
    page.get_by_label("Go to").fill("190")
    page.keyboard.press("Enter")
    expect(page.locator("#browse-status")).to_contain_text("190 to 202 of 202")
    page.get_by_label("Jump through").press("Home")
    expect(page.locator("#browse-status")).to_contain_text("1 to 60")
    page.get_by_label("Jump through").press("End")
    expect(page.locator("#browse-status")).to_contain_text("143 to 202 of 202")


def test_one_of_two_identical_files_finds_the_other(page, archive):
    for clicked, other in ("ab", "ba"):
        visit(page, "Groups")
        page.get_by_title(f"twin-{clicked}.jpg").last.click()
        expect(page.locator("#hits .card").first).to_contain_text(f"twin-{other}.jpg")


def test_filters_narrow_every_view(page, archive):
    page.set_input_files("#file", archive.folder / "wall1.jpg")
    first_hit(page)
    narrow(page, "Taken from", "2022-01-01")
    expect(page.locator("#hits .card")).to_have_text([re.compile("wall2.jpg")])
    expect(page.locator("#status")).to_contain_text("having no date")
    narrow(page, "Taken from", "2020-05-06")
    narrow(page, "Taken until", "2020-05-06")
    expect(page.locator("#hits .card")).to_have_text([re.compile("wall0.jpg")])
    expect(page.locator("#status")).to_contain_text("from 2020-05-06; taken until 2020-05-06")
    assert "before: 2020-05-07" in download(page, "Export CSV")
    page.get_by_text("Remove filters").click()
    visit(page, "Browse")
    narrow(page, "Folder", str(archive.folder))
    expect(page.locator("#pictures .card")).to_have_count(8)
    visit(page, "Groups")
    expect(page.locator(".group")).to_have_count(2)
    narrow(page, "Name", "twin")
    expect(page.locator(".group")).to_have_count(1)
    narrow(page, "Folder", "/etc")
    expect(page.locator("#problem")).to_contain_text("No indexed picture is in")
    expect(page.locator(".group")).to_have_count(0)


def test_groups_show_what_to_keep_compare_two_files_and_list_the_spare(page, archive):
    visit(page, "Groups")
    group = page.locator(".group", has_text="wall0")
    expect(group.locator(".file")).to_have_text(
        [
            re.compile(r"wall0.jpgKeepOnly it has the source.*512 . 384 · \S+ KBTaken 2020-05-06"),
            re.compile("wall0-small.jpgSpare256"),
        ]
    )
    with page.expect_download() as download:
        page.click("#download-spare")
    spare = [archive.folder / name for name in ("twin-b.jpg", "wall0-small.jpg")]
    assert download.value.path().read_text().splitlines() == list(map(str, spare))
    group.get_by_text("Compare").click()
    expect(page.locator("#panes figcaption")).to_contain_text(["Keep", "Spare"])
    for image, width in zip(page.locator(".pane img").all(), (512, 256), strict=True):
        expect(image).to_have_js_property("naturalWidth", width)
        assert image.bounding_box()["width"] == 512


def test_a_file_that_is_not_as_indexed_is_marked_wherever_it_shows(
    small, folder, demo, serve, open_page, cli
):
    shutil.copy(folder / "0.jpg", folder / "copy.jpg")
    small.index()
    page = open_page(serve(small).address + "#groups")
    expect(page.locator(".group")).to_have_count(1)
    (folder / "copy.jpg").unlink()
    shutil.copy(demo.scene(9), folder / "1.jpg")
    (folder / "2.jpg").touch()
    page.reload()
    expect(page.locator("#groups-status")).to_contain_text(
        "0 groups. Left out as changed, gone or offline: 1 file"
    )
    visit(page, "Browse")
    expect(page.locator("#pictures .mark")).to_have_text(["file changed", "file missing"])
    page.set_input_files("#file", demo.scene(1))
    expect(first_hit(page).locator(".mark")).to_have_text("file changed")
    assert "verified, file changed" in cli("search", demo.scene(1)).stdout
    folder.rename(folder.with_name("unplugged"))
    first_hit(page).click()
    expect(page.locator("#detail-facts .mark")).to_have_text("offline")
    assert {hit.status for hit in small.search(demo.scene(1))} == {"offline"}


def test_a_reload_during_matching_shows_its_end(small, folder, serve, open_page, monkeypatch):
    clutter(0).save(folder / "a.jpg")
    clutter(0).reduce(2).save(folder / "b.jpg")
    small.index()
    resume, make = threading.Event(), linking.make_miniatures
    monkeypatch.setattr(linking, "make_miniatures", lambda *given: resume.wait(60) and make(*given))
    page = open_page(serve(small).address + "#groups")
    page.click("#find-groups")
    expect(page.locator("#task")).to_be_visible()
    page.reload()
    expect(page.locator("#find-groups")).to_be_disabled()
    resume.set()
    expect(page.locator(".group")).to_contain_text("b.jpg")
    expect(page.locator("#task")).to_be_hidden()


def test_a_path_can_be_pasted_into_a_filter(page, archive):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.evaluate("path => navigator.clipboard.writeText(path)", str(archive.folder))
    visit(page, "Browse")
    narrow(page, "Folder", "")
    for key in ("Control+v", "Tab"):
        page.keyboard.press(key)
    expect(page.locator("#pictures .card")).to_have_count(8)
