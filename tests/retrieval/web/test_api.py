import base64
import io
import json
import mimetypes
import os
import shutil
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from fastapi import HTTPException
from fastapi.testclient import TestClient

from index.decoding import reading
from retrieval.demo import render
from retrieval.display.svg import pair_svg
from retrieval.options import Options
from retrieval.web import guard
from retrieval.web.running import RequestOrder, Searches
from retrieval.web.server import make_app
from retrieval.web.service import Service
from tests.tools import ENDLESS_SVG, outline_points


def client_of(collection, token=None, address="http://localhost:8000"):
    return TestClient(make_app(collection, token), address)


def test_a_drawing_gives_the_apis_hits_and_each_can_be_opened(scenes):
    client, strokes = client_of(scenes), [outline_points("cat")]
    found = client.post("/api/search/drawing?top=5", json={"strokes": strokes}).json()
    assert [(hit["path"], hit["score"]) for hit in found["hits"]] == [
        (hit.path, hit.score) for hit in scenes.search(strokes, 5)
    ]
    assert 'class="segments"' in client.get(f"/api/searches/{found['search']}/hits/1").text
    for size in ("thumbnail", "image"):
        assert (
            client.get(f"/api/pictures/{found['hits'][0]['id']}/{size}").content[:2] == b"\xff\xd8"
        )


def test_it_sees_pictures_indexed_while_it_runs(small, folder, demo, cli):
    client, photo = client_of(small), demo.scene(9).read_bytes()
    assert client.post("/api/search/photo?confident=1", content=photo).json()["hits"] == []
    shutil.copy(demo.scene(9), bytes(folder) + b"/caf\xe9.jpg")
    cli("index")
    hit = client.post("/api/search/photo", content=photo).json()["hits"][0]
    assert (hit["path"][-8:], hit["name"][-11:]) == ("caf\udce9.jpg", r"caf\xe9.jpg")
    assert client.get("/api/pictures").json()["total"] == 7


def test_a_picture_with_no_file_is_searched_by_its_stored_graph(small, demo):
    small.add(demo.scene(3), "frame")
    client = client_of(small)
    assert client.post("/api/search/pictures/7").json()["hits"][0]["path"].endswith("/3.jpg")
    assert client.post("/api/search/pictures/7?box=0,0,99,99").status_code == 400


def test_a_file_that_was_only_touched_is_still_read(small, folder):
    os.utime(folder / "1.jpg", (1, 1))
    answer = client_of(small).post("/api/search/pictures/2?box=10,10,400,400")
    assert (answer.status_code, answer.json()["mode"]) == (200, "scene")


@pytest.mark.parametrize(
    "under", ["x" * 5000, "x" * 5000 + "/..", "/" + "\u00e9" * 5000, "a/" * 3000, "~\0"], ids=len
)
def test_a_name_that_is_too_long_is_no_folder(scenes, under):
    assert client_of(scenes).get("/api/pictures", params={"under": under}).status_code == 400


@pytest.mark.parametrize("size", [1e-320, 1e-40])
def test_vanishing_strokes_are_a_dot(scenes, size):
    strokes = [[[0, 0], [size, 0], [size, size]]]
    answer = client_of(scenes).post("/api/search/drawing", json={"strokes": strokes})
    assert (answer.status_code, "only a dot" in answer.text) == (400, True)


def test_a_replaced_file_is_not_served(small, folder, demo):
    client = client_of(small)
    shutil.copy(demo.scene(9), folder / "0.jpg")
    assert (
        client.get("/api/pictures/1/image").content
        == client.get("/api/pictures/1/thumbnail").content
    )


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "[::1]:8000"}, 200),
        ({"origin": "http://localhost:8000"}, 200),
        ({"host": "example.test"}, 403),
        ({"host": "localhost.example.test"}, 403),
        ({"origin": "http://localhost:9000"}, 403),
        ({"origin": "null"}, 403),
    ],
)
def test_host_and_origin_are_checked(scenes, headers, status):
    assert client_of(scenes).get("/api/info", headers=headers).status_code == status


def test_a_token_is_required_everywhere_once_there_is_one(scenes):
    client = client_of(scenes, "secret", "http://archive.test:8000")
    for path in ("/", "/?token=é", "/api/pictures/1/thumbnail", "/openapi.json"):
        assert client.get(path).status_code == 401
    assert client.get("/api/info", headers={"authorization": "Bearer secret"}).status_code == 200
    assert client.get("/?token=secret").url.query == b""
    assert client.get("/api/info").status_code == 200


@pytest.mark.parametrize(
    "body", [lambda: b"x" * 1001, lambda: iter([b"x" * 600] * 2)], ids=["sized", "chunked"]
)
def test_an_upload_past_the_limit_is_refused(scenes, monkeypatch, body):
    monkeypatch.setattr(guard, "UPLOAD_LIMIT", 1000)
    response = client_of(scenes).post("/api/search/photo", content=body())
    assert (response.status_code, "limit" in response.json()["detail"]) == (413, True)


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        ("search/photo", b"", 400),
        ("search/photo", b"/etc/hostname", 400),
        ("search/photo?top=0", b"", 422),
        ("search/drawing", b'{"strokes": [[[1, NaN], [2, 3]]]}', 400),
        ("search/drawing", b"{", 422),
        ("search/pictures/9999", b"", 404),
        (f"search/pictures/{10**30}", b"", 422),
    ],
)
def test_bad_requests_get_a_reason(scenes, path, body, status):
    response = client_of(scenes).post(
        f"/api/{path}", content=body, headers={"content-type": "application/json"}
    )
    assert (response.status_code, type(response.json()["detail"])) == (status, str)


def test_the_api_describes_itself(scenes):
    assert "/api/search/drawing" in client_of(scenes).get("/openapi.json").json()["paths"]


def test_an_upload_that_stops_its_decoder_is_refused(scenes, demo, monkeypatch):
    monkeypatch.setattr(reading, "VECTOR_SECONDS", 1)
    client = client_of(scenes)
    for address in ("/api/preview", "/api/search/photo"):
        assert client.post(address, content=ENDLESS_SVG).status_code == 400
        assert client.post(address, content=demo.scene(0).read_bytes()).status_code == 200


def test_scripts_have_their_own_type_whatever_the_system_says(scenes):
    mimetypes.add_type("text/plain", ".js")
    assert client_of(scenes).get("/main.js").headers["content-type"].startswith("text/javascript")


def test_folders_are_suggested_from_what_is_indexed_and_named_by_their_ends(small, folder, demo):
    for name in ("a/b", "a b", "c"):
        (folder / name).mkdir(parents=True)
        shutil.copy(demo.scene(9), folder / name)
    small.index()
    client = client_of(small)
    suggested = client.get("/api/folders", params={"under": f"{folder}/a"}).json()
    assert suggested == [f"{folder}/{name}" for name in ("", "a/", "a b/", "a/b/")]
    totals = {
        under: client.get("/api/pictures", params={"under": under}).json().get("total")
        for under in ("a", "B", "A/b/", "photos", str(folder).upper(), "hotos")
    }
    assert list(totals.values()) == [1, 1, 1, 9, 9, None]
    answers = [client.get(f"/api/pictures?under={path}") for path in ("/etc", "/no")]
    assert [answer.status_code for answer in answers] == [400, 400]


def test_region_overlays_stay_inside_the_picture(scenes, demo):
    hit = scenes.search(demo.scene(0), 1)[0]
    graph = hit.origin.picture.graph()
    wide = replace(graph, regions=replace(graph.regions, width=graph.regions.width + 2000))
    bare = replace(hit, matches=[]).drawn_from(hit.origin)
    drawn = np.asarray(render(pair_svg(bare, None, wide)).convert("RGB"), int)
    plain = np.asarray(render(pair_svg(bare, None)).convert("RGB"), int)
    changed = np.flatnonzero((drawn != plain).any(axis=(0, 2)))
    assert changed.min() > drawn.shape[1] / 2


def test_a_stream_shows_unverified_hits_so_far_and_ends_with_the_plain_answer(scenes):
    client, body = client_of(scenes), {"strokes": [outline_points("cat")]}
    *early, last = map(
        json.loads, client.post("/api/search/drawing?stream=1", json=body).text.splitlines()
    )
    assert last["hits"] == client.post("/api/search/drawing", json=body).json()["hits"]
    assert (len(early) > 1, all(line["hits"] for line in early)) == (True, True)
    assert not any(line["search"] or hit["confident"] for line in early for hit in line["hits"])
    assert client.post("/api/search/drawing?stream=1", json={"strokes": []}).status_code == 400


class Queued(Searches):
    """It tells when a search has arrived and waits for its turn."""

    def __init__(self, collection):
        super().__init__(Service(collection))
        self._arrivals, self._lock, self._search_lock = (
            threading.Semaphore(0),
            self._search_lock,
            self,
        )

    def __enter__(self):
        if self._lock.locked():
            self._arrivals.release()
        self._lock.acquire()

    def __exit__(self, *_):
        self._lock.release()

    def await_another(self):
        assert self._arrivals.acquire(timeout=60)


def test_a_pages_new_search_ends_its_old_one_midway(scenes):
    searches, drawing, shown = Queued(scenes), [outline_points("cat")], []
    newer = threading.Thread(target=searches.run, args=[drawing, Options(), RequestOrder("page")])

    def draw_again(answer):
        shown.append(answer)
        newer.start()
        searches.await_another()

    with pytest.raises(HTTPException, match="newer search"):
        searches.run(drawing, Options(), RequestOrder("page"), draw_again)
    newer.join()
    assert len(shown) == 1


def test_a_pages_old_search_that_arrives_late_does_not_end_its_new_one(scenes):
    searches, drawing, late = Queued(scenes), [outline_points("cat")], []

    def arrive_late(answer):
        if not late:
            late.append(pool.submit(searches.run, drawing, Options(), RequestOrder("page", 1)))
            searches.await_another()

    with ThreadPoolExecutor(1) as pool:
        assert searches.run(drawing, Options(), RequestOrder("page", 2), arrive_late)["hits"]
    assert "newer search" in str(late[0].exception())


def test_examples_are_stored_pictures_files_or_strokes_and_never_other_paths(small, folder, demo):
    client, ids = client_of(small), {row["path"][-5]: row["id"] for row in small.list()}
    small.add(demo.scene(1), "again")
    file = base64.b64encode(demo.scene(4).read_bytes()).decode()
    like = [{"file": file, "box": [40, 100, 340, 420]}, {"strokes": [outline_points("cat")]}]
    asked = {"like": f"{ids['1']}#box=0,0,500,400", "unlike": str(folder / "2.jpg")}
    found = client.post("/api/search/examples", params=asked, json={"like": like}).json()
    assert {hit["label"]: hit["example"] for hit in found["hits"][:2]} == {
        "again": f"{folder / '1.jpg'}#box=0,0,500,400",
        "4.jpg": "<picture>#box=40,100,340,420",
    }
    assert not {"1.jpg", "2.jpg"} & {hit["label"] for hit in found["hits"]}
    coco = client.get(f"/api/searches/{found['search']}/coco.json").json()
    crops = zipfile.ZipFile(
        io.BytesIO(client.get(f"/api/searches/{found['search']}/crops.zip").content)
    )
    assert (len(crops.namelist()), "notes.txt" in crops.namelist()) == (
        len(coco["annotations"]),
        True,
    )
    assert (
        client.post("/api/search/examples", params={"like": str(demo.scene(9))}).status_code == 404
    )
    assert client.post("/api/search/examples", json={"like": [{}]}).status_code == 400


def test_a_file_is_offline_only_where_its_drive_or_indexed_folder_is_away(small, folder, demo):
    for name, number in (("emptied", 7), ("deleted/deep", 8), ("swapped", 9)):
        (folder / name).mkdir(parents=True)
        shutil.copy(demo.scene(number), folder / name / "a.jpg")
    small.index()
    (folder / "emptied/a.jpg").unlink()
    (folder / "swapped").rename(folder.with_name("elsewhere"))
    (folder / "swapped").mkdir()  # as a mount point is without its drive
    shutil.rmtree(folder / "deleted")
    client = client_of(small)

    def statuses():
        return [row["status"] for row in client.get("/api/pictures").json()["pictures"][5:]]

    assert statuses() == ["present", "missing", "missing", "offline"]
    folder.rename(folder.with_name("unplugged"))
    assert statuses() == ["offline"] * 4


def test_a_suggested_command_names_the_collection(small, cli, tmp_path):
    hint = f"contourdb index --db {small.path} --model siglip2"
    assert hint in client_of(small).post("/api/search/words?words=swan").json()["detail"]
    assert hint in cli("search", "--words", "swan", "--db", small.path).stderr
    assert "--db" not in cli("search", "--words", "swan").stderr
    assert f"index --db '{tmp_path}/a b' FOLDER" in cli("list", "--db", tmp_path / "a b").stderr
