"""Marks on hits, captions, and videos."""

import json
import re

import pytest
from fastapi.testclient import TestClient
from PIL import Image
from playwright.sync_api import expect

from retrieval import Collection
from retrieval.web.server import make_app
from tests.pages import Server, assert_sound, download, draw, first_hit, narrow, titles, visit
from tests.videos import shots, view, write_video


def test_marked_hits_gather_by_the_query_and_outlast_a_reload(page, archive):
    draw(page, "swan")
    first_hit(page)
    before = titles(page, "#hits")
    page.get_by_role("button", name="More like this").first.click()
    expect(page.locator("#status")).to_contain_text("with 1 example")
    unwanted = first_hit(page).get_attribute("title")
    page.get_by_role("button", name="Not this").first.click()
    expect(page.locator("#status")).to_contain_text("with 2 examples")
    page.reload()
    first_hit(page)
    hits = titles(page, "#hits")
    assert (before[0] in hits, unwanted in hits) == (False, False)
    assert [one["file_name"] for one in json.loads(download(page, "COCO"))["images"]] == hits
    assert_sound(page)
    page.click("#clear")
    expect(page.locator("#status")).to_contain_text("Searched by photo")
    page.go_back()
    expect(page.locator("#status")).to_contain_text("Searched by outline")
    page.go_forward()
    expect(page.locator("#status")).to_contain_text("Searched by photo")
    page.get_by_role("button", name=f"Remove {before[0].rpartition('/')[2]}").click()
    expect(page.locator("#message")).to_contain_text("Draw what")
    expect(page.locator(".example")).to_have_count(1)


def test_what_was_written_about_a_picture_shows_and_filters(small, folder, serve, open_page):
    takeout = {
        "description": "A <b>heron</b> at dawn",
        "photoTakenTime": {"timestamp": "1600000000"},
    }
    (folder / "1.jpg.json").write_text(json.dumps(takeout))
    (folder / "2.jpg.xmp").write_text(
        '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF '
        'xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description '
        'xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmp:Rating="4"/></rdf:RDF></x:xmpmeta>'
    )
    small.index()
    page = open_page(serve(small).address + "#browse")
    page.get_by_label("Rating").select_option("3")
    expect(page.locator("#pictures .card")).to_have_text(["2.jpg"])
    page.get_by_text("Remove filters").click()
    narrow(page, "Caption or keyword", "HERON")
    expect(page.locator("#pictures .card")).to_have_text([re.compile("^1.jpg")])
    page.click("#pictures .card")
    page.click("#about")
    expect(page.locator("#written dd")).to_have_text(["A <b>heron</b> at dawn"])


@pytest.fixture(scope="module")
def films(tmp_path_factory):
    """The same three shots, as a video that browsers play and as one that they do not."""
    (folder := tmp_path_factory.mktemp("films").resolve() / "films").mkdir()
    frames = shots((1, 2), (2, 2), (3, 2))
    write_video(folder / "new.mp4", frames)
    write_video(folder / "old.avi", frames, codec="mpeg4")
    Image.fromarray(view(2)).save(folder.parent / "still.png")
    with Collection(folder.parent / "db") as collection:
        collection.index(folder)
        server = Server(collection)
        server.folder = folder
        yield server
        server.stop()


def test_a_video_plays_from_its_hit_or_is_stepped_through(films, open_page):
    page = open_page(films.address)
    page.set_input_files("#file", films.folder.parent / "still.png")
    expect(first_hit(page).locator(".time")).to_have_text(re.compile(r"at 0:0[23]\.\d"))
    page.locator("#hits").get_by_title("new.mp4").click()
    expect(page.locator("#spans button")).to_have_text(["0:02.0–0:04.0"])  # noqa: RUF001
    bar, line = (page.locator(part).bounding_box() for part in ("#bars i", "#bars"))
    thirds = [3 * (bar["x"] - line["x"]) / line["width"], 3 * bar["width"] / line["width"]]
    assert thirds == pytest.approx([1, 1], abs=0.05)
    page.click("#play")
    page.wait_for_function("() => video.played.length")
    assert 1.9 < page.evaluate("video.played.start(0)") < 4
    assert_sound(page)
    page.keyboard.press("Escape")
    expect(page.locator("#video")).to_have_js_property("paused", True)
    visit(page, "Browse")
    page.locator("#pictures").get_by_title("old.avi").click()
    expect(page.locator("#unplayable")).to_be_visible()
    page.get_by_label("Time", exact=True).press("End")
    page.get_by_label("Step back").click()
    expect(page.locator("#clock")).to_have_text("0:05.8 of 0:06.0")
    expect(page.locator("#frame")).not_to_have_js_property("naturalWidth", 0)
    page.click("#again")
    expect(first_hit(page).locator(".time")).to_have_text(re.compile(r"at 0:0[45]\.\d"))


def test_only_a_video_is_served_as_it_is_and_a_time_names_its_frame(films, small):
    client = TestClient(make_app(films.collection), "http://localhost")
    first = client.get("/api/pictures").json()["pictures"][0]["id"]
    part = client.get(f"/api/pictures/{first}/video", headers={"range": "bytes=4-11"})
    assert (part.status_code, part.content) == (206, (films.folder / "new.mp4").read_bytes()[4:12])
    hit = client.post("/api/search/examples", params={"like": f"{first}#t=4.5"}).json()["hits"][0]
    assert (hit["label"], hit["spans"][0][0]) == ("old.avi", pytest.approx(4, abs=0.2))
    stills = TestClient(make_app(small), "http://localhost")
    assert stills.get("/api/pictures/1/video").status_code == 404
    parts = [stills.get(f"/api/pictures/1/part?box={box}") for box in ("1,1,99,99", "0,0,nan,9")]
    assert [answer.status_code for answer in parts] == [200, 400]
