import re
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from playwright.sync_api import expect

from tests.pages import (
    draw,
    first_hit,
)
from tests.tools import COMMAND

PREFIX = "/tools/pictures"


@pytest.mark.parametrize("size", ["phone"])
def test_one_command_goes_from_a_folder_to_a_search_on_another_host(demo, open_page):
    command = [*COMMAND, "serve", "--in", demo.pictures, "--port", "0", "--host", "0.0.0.0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            said = (re.search(r":(\d+)/\?token=(\S+)", line) for line in server.stderr)
            port, token = next(filter(None, said)).groups()
            page = open_page(f"http://archive.test:{port}/")
            expect(page.get_by_role("heading")).to_have_text("This server needs its token")
            expect(page.get_by_role("alert")).to_be_hidden()
            page.get_by_label("Token").fill("wrong")
            page.keyboard.press("Enter")
            expect(page.get_by_role("alert")).to_contain_text("not this server")
            page.get_by_label("Token").fill(token)
            page.keyboard.press("Enter")
            expect(page.locator("#count")).to_have_text("60 pictures")
            draw(page, "swan")
            first_hit(page).click()
            page.click("#copy-path")
            page.keyboard.press("Escape")
            page.get_by_label("Words").press("Control+v")
            assert page.get_by_label("Words").input_value() in demo.showing("swan")
            assert token not in page.url
        finally:
            server.kill()


def test_the_page_shows_indexing_as_it_goes(empty, folder, serve, open_page):
    server, resume = serve(empty), threading.Event()

    def work(progress):
        progress("Indexing", 2, 6)
        resume.wait(60)
        return empty.index(folder).notes

    server.app.state.service.tasks.start("indexing", work)
    page = open_page(server.address + "#browse")
    expect(page.locator("#task p")).to_have_text("Indexing 2 of 6")
    resume.set()
    expect(page.locator("#pictures .card")).to_have_count(6)


@contextmanager
def proxy_to(address):
    """It strips its prefix, and names the server behind it as the Host."""

    class Relay(BaseHTTPRequestHandler):
        def relay(self):
            if not self.path.startswith(f"{PREFIX}/"):
                return self.send_error(404)
            headers = {name: value for name, value in self.headers.items() if name != "Host"}
            answer = httpx.request(
                self.command,
                address + self.path.removeprefix(f"{PREFIX}/"),
                headers=headers | {"X-Forwarded-Host": self.headers["Host"]},
                content=self.rfile.read(int(self.headers["Content-Length"] or 0)),
                timeout=60,
                trust_env=False,
                verify=False,  # it is plain HTTP, and loading certificates is slow
            )
            self.send_response_only(answer.status_code)
            for header in answer.headers.items():
                self.send_header(*header)
            self.end_headers()
            return self.wfile.write(answer.content)

        do_GET = do_POST = relay

    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield f"http://archive.test:{proxy.server_port}{PREFIX}/"
        proxy.shutdown()


def test_it_works_behind_a_proxys_prefix(scenes, demo, serve, open_page):
    with proxy_to(serve(scenes, "secret").address) as address:
        page = open_page(f"{address}?token=secret")
        draw(page, "swan")
        with page.expect_response(re.compile(f"{PREFIX}/api/pictures/.*/image")) as image:
            first_hit(page).click()
        assert (image.value.ok, page.url.startswith(f"{address}#search")) == (True, True)


def test_an_empty_token_is_refused(small, cli, monkeypatch):
    assert "token is empty" in cli("serve", "--token", "").stderr
    monkeypatch.setenv("CONTOURDB_TOKEN", "")
    assert cli("serve").returncode == 2
