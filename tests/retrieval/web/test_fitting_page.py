import pytest
from playwright.sync_api import expect

from tests.pages import assert_sound, draw, first_hit, is_on_screen, narrow, visit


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
