import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.pages import draw, first_hit, is_on_screen, narrow, visit

SMALL_TARGETS = """() => [...document.querySelectorAll("a, button, input, summary")]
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


@pytest.mark.parametrize(
    ("size", "scheme"), [("desktop", "light"), ("phone", "dark"), ("landscape", "light")]
)
def test_every_view_fits_the_screen_and_passes_axe(page, archive, scheme):
    page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
    assert all(is_on_screen(page, target) for target in ("#pad", "#undo", "#clear"))
    assert_sound(page)
    draw(page, "swan")
    expect(first_hit(page)).to_be_in_viewport(ratio=0.7)
    assert_sound(page)
    page.set_input_files("#file", archive.folder / "wall0.jpg")
    page.locator("#hits").get_by_title("wall0.jpg").click()
    expect(page.locator("#related-graph")).to_contain_text("wall1.jpg")
    expect(page.locator("#pair svg").first).to_be_visible()
    assert all(
        is_on_screen(page, target) for target in ("#detail", "#detail-name", "#detail .close")
    )
    assert_sound(page)
    page.keyboard.press("Escape")
    visit(page, "Browse")
    narrow(page, "Name", "jpg")
    expect(page.locator("#pictures .card")).to_have_count(60)
    assert_sound(page)
    visit(page, "Groups")
    expect(page.locator(".group")).to_have_count(2)
    assert_sound(page)
    page.get_by_role("button", name="Compare").first.click()
    expect(page.locator(".pane")).to_have_count(2)
    assert_sound(page)
