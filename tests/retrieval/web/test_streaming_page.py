"""The page against a stream that the test releases line by line, and a server that restarts."""

import csv
import re
import threading

import pytest
from playwright.sync_api import expect

from retrieval.web.running import Searches
from tests.pages import ON_BOTH, download, draw, first_hit, is_on_screen, narrow, titles


class Valve:
    """Holds back a stream's first line, and then its last."""

    def __init__(self):
        self._lines, self.is_open = threading.Semaphore(0), True

    def release(self, lines=1):
        self._lines.release(lines)

    def around(self, lines):
        first, *_, last = lines
        for line in first, last:
            assert self.is_open or self._lines.acquire(timeout=60)
            yield line


@pytest.fixture
def valve(monkeypatch):
    valve, stream = Valve(), Searches.stream
    monkeypatch.setattr(Searches, "stream", lambda *given: valve.around(stream(*given)))
    yield valve
    valve.release(100)


def test_a_hit_that_is_opened_while_hits_stream_is_the_one_that_shows(valve, page):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    draw(page, "key")
    first_hit(page).click()
    expect(page.locator("#pair .links")).to_be_visible()
    page.keyboard.press("Escape")
    before, valve.is_open = titles(page, "#hits"), False
    page.click("#clear")
    draw(page, "swan")
    valve.release()
    card = page.locator(f'#hits .card:not([title="{before[0]}"])').first
    path = card.get_attribute("title")
    card.click()
    expect(page.locator("#detail-path")).to_have_text(path)
    page.click("#copy-path")
    assert page.evaluate("navigator.clipboard.readText()") == path
    assert page.inner_text("#status") == "Searching…"
    valve.release()
    expect(page.locator("#pair .segments")).to_be_attached()
    expect(page.locator("#detail-path")).to_have_text(path)


def test_an_export_during_a_search_is_of_that_search(valve, page):
    draw(page, "swan")
    first_hit(page)
    valve.is_open = False
    narrow(page, "Name", "scene-1")
    expect(page.locator("#status")).to_have_text("Searching…")
    with page.expect_download() as saved:
        page.get_by_text("Export CSV").click()
        valve.release(100)
    rows = list(csv.DictReader(saved.value.path().read_text().splitlines()))
    assert [row["path"] for row in rows] == titles(page, "#hits")
    assert (len(rows), rows[0]["options"]) == (10, "name: scene-1")


def test_a_slow_stream_is_left_to_end(valve, page):
    page.clock.install()
    valve.is_open = False
    draw(page, "swan")
    valve.release()
    expect(page.locator("#hits .card").first).to_be_visible()
    for _ in range(8):
        with page.expect_response("**/api/status"):
            page.clock.run_for(5000)
    assert (page.is_hidden("#problem"), bool(titles(page, "#hits"))) == (True, True)
    valve.release()
    first_hit(page)


@ON_BOTH
def test_show_more_adds_below_and_a_reload_keeps_the_place(page):
    draw(page, "swan")
    first_hit(page)
    read, verified = titles(page, "#hits"), page.locator("#hits .verified").count()
    expect(page.locator("#status")).to_contain_text(f"{verified} of these 24 pictures verified")
    expect(page.locator(f"#hits > :nth-child({verified + 1})")).to_contain_text("not verified")
    page.locator("#more-hits").scroll_into_view_if_needed()
    last = page.locator("#hits .card").nth(23).element_handle()
    place = last.bounding_box()["y"]
    page.click("#more-hits")
    expect(page.locator("#hits .card").nth(24)).to_be_focused()
    every = titles(page, "#hits")
    assert (every[:24], len(set(every)), last.bounding_box()["y"]) == (read, len(every), place)
    assert [row["path"] for row in csv.DictReader(download(page, "CSV").splitlines())] == every
    scroll = page.evaluate("scrollY")
    page.reload()
    page.wait_for_function("scroll => scrollY === scroll", arg=scroll)
    assert (titles(page, "#hits"), scroll > 1000) == (every, True)


@pytest.mark.parametrize("size", ["phone"])
def test_a_restart_costs_no_hits_and_its_error_is_in_sight_until_it_is_over(
    scenes, serve, open_page
):
    page = open_page((server := serve(scenes)).address)
    draw(page, "key")
    first_hit(page)
    hits = titles(page, "#hits")
    server.stop()
    page.locator("#hits .card").last.click()
    expect(page.locator("#detail #problem")).to_contain_text("Not connected")
    assert is_on_screen(page, "#problem")
    server.start()
    expect(page.locator("#pair .segments")).to_be_attached()
    expect(page.locator("#problem")).to_be_hidden()
    assert page.locator("#pair image").last.bounding_box()["width"] > 330
    page.keyboard.press("Escape")
    server.stop()
    server.start()
    page.locator("#hits .card").first.click()
    page.keyboard.press("Escape")
    assert len(download(page, "Export CSV").splitlines()) == len(hits) + 1
    first_hit(page)
    assert titles(page, "#hits") == hits


def test_a_hung_server_is_reported_and_the_search_goes_on_when_it_is_back(page):
    page.clock.install()
    expect(page.locator("#count")).to_contain_text("pictures")
    held, is_hung = [], [True]
    page.route("**/api/**", lambda route: held.append(route) if is_hung else route.continue_())
    draw(page, "key")
    page.clock.run_for(15_000)
    expect(page.locator("#problem")).to_contain_text("not answering")
    is_hung.clear()
    page.clock.run_for(15_000)
    expect(first_hit(page)).to_be_visible()
    expect(page.locator("#problem")).to_be_hidden()


def test_it_needs_nothing_that_older_phones_lack(open_page, archive):
    page = open_page(archive.address)
    page.add_init_script("delete AbortSignal.any; delete URLSearchParams.prototype.size")
    page.reload()
    draw(page, "key")
    first_hit(page)
    expect(page).to_have_url(re.compile("strokes="))
