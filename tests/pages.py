"""Servers that the tests start, and what a person does on the page."""

import socket
import threading

import pytest
import uvicorn
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from retrieval.web.server import make_app
from tests.tools import outline_points

ON_BOTH = pytest.mark.parametrize("size", ["desktop", "phone"])
SIZES = {"desktop": (1280, 800), "phone": (390, 720), "landscape": (720, 390)}


class Server:
    def __init__(self, collection, token=None):
        self.collection, self.token, self.port = collection, token, 0
        self.start()

    def start(self):
        listener = socket.create_server(("127.0.0.1", self.port))
        self.port, self.app = listener.getsockname()[1], make_app(self.collection, self.token)
        self.address = f"http://127.0.0.1:{self.port}/"
        self._server = uvicorn.Server(uvicorn.Config(self.app, log_level="error", ws="none"))
        self._thread = threading.Thread(target=self._server.run, args=[[listener]])
        self._thread.start()

    def stop(self):
        self._server.should_exit = True
        self._thread.join()
        self.app.state.service.tasks.end()


def drag(page, target, shares):
    page.locator(target).scroll_into_view_if_needed()
    box = page.locator(target).bounding_box()
    for i, (x, y) in enumerate(shares):
        page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"])
        if not i:
            page.mouse.down()
    page.mouse.up()


def draw(page, thing):
    points = outline_points(thing)
    drag(page, "#pad", [(x / 640, y / 640) for x, y in [*points[::2], points[0]]])


def first_hit(page):
    expect(page.locator("#status")).to_contain_text("Searched by")
    expect(page.locator("#results")).to_have_attribute("aria-busy", "false")
    return page.locator("#hits .card").first


def look_again(page):
    """As when a person comes back to the page from another window."""
    page.evaluate("dispatchEvent(new Event('focus'))")


def download(page, button):
    with page.expect_download() as saved:
        page.get_by_role("button", name=button).click()
    return saved.value.path().read_text()


def titles(page, within):
    return page.locator(f"{within} .card").evaluate_all("cards => cards.map(card => card.title)")


def visit(page, view):
    page.get_by_role("link", name=view).click()


def tick(page, label):
    """Options and filters start folded on a phone."""
    if not page.get_by_label(label).is_visible():
        page.click("#options summary")
    page.get_by_label(label).click()


def narrow(page, label, text):
    if page.locator("#filters").is_hidden():
        page.click("#show-filters")
    field = page.get_by_label(label, exact=True)
    if field.get_attribute("type") == "date":
        field.fill(text)
    else:  # by real keys, as far as that is quick
        field.fill(text[:-4])
        field.press_sequentially(text[-4:])
    page.keyboard.press("Enter")


def is_on_screen(page, target):
    box, screen = page.locator(target).first.bounding_box(), page.viewport_size
    return (
        min(
            box["x"],
            box["y"],
            screen["width"] - box["x"] - box["width"],
            screen["height"] - box["y"] - box["height"],
        )
        >= 0
    )


SMALL_TARGETS = """() => [...document.querySelectorAll("a, button, input, select, summary")]
  .filter((one) => one.checkVisibility())
  .map((one) => one.closest("label") ?? one)
  .filter((one) => Math.min(one.offsetWidth, one.offsetHeight) < 44)
  .map((one) => one.outerHTML)"""
OVERFLOW = """() => [document.documentElement, ...document.querySelectorAll("dialog[open]")]
  .some((one) => one.scrollWidth > one.clientWidth)"""


def assert_sound(page):
    found = Axe().run(page).response["violations"]
    assert [(one["id"], one["nodes"][0]["html"][:200]) for one in found] == []
    assert (page.evaluate(SMALL_TARGETS), page.evaluate(OVERFLOW)) == ([], False)
