import re
import shlex
import shutil
import subprocess
import sys

import pytest
import typer

import cli as commands
import retrieval
from benchmarks.links import write_video
from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TEXT = "\n".join(page.read_text() for page in PAGES)
COMMANDS = typer.main.get_command(commands.app).commands


def blocks(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.fixture
def in_demo(demo, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(demo.folder, tmp_path / "contourdb-demo"))


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES[1:] if blocks(page)],
    ids=lambda page: page.name,
)
def test_a_pages_examples_run(page, in_demo, cli):
    for language, code in blocks(page):
        if language == "python":
            exec(code, {})
        for line in code.splitlines() if language == "sh" else ():
            run = cli(*shlex.split(line, comments=True)[1:])
            assert run.returncode == 0, (line, run.stderr)


def test_the_demo_finds_its_swans_and_its_snapshot(demo, tmp_path, cli):
    run = cli("demo", tmp_path / "demo")
    found = re.findall(r"scene-\d+\.jpg", run.stdout)
    assert all("swan" in demo.shown[name] for name in found[:7])
    assert (found[7], (tmp_path / "demo/report.html").exists()) == ("scene-07.jpg", True)


def test_the_example_scripts_run(demo, tmp_path):
    def run(script, *arguments):
        return subprocess.check_output(
            [sys.executable, ROOT / "examples" / script, *arguments], text=True
        )

    write_video(
        video := str(tmp_path / "walk.avi"),
        [*map(demo.scene, (7, 7, 1, 2, 3)), demo.folder / "snapshot.jpg"],
    )
    assert re.fullmatch(r"Frame 5 is back at frame [01]: .*\n", run("camera.py", video, "2"))
    run("contact_sheet.py", demo.db, demo.drawing("swan"), tmp_path / "sheet.jpg")
    assert (tmp_path / "sheet.jpg").stat().st_size > 20_000


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_and_its_options_are_documented(name, cli):
    assert f"Example: contourdb {name}" in cli(name, "--help").stdout
    assert re.search(rf"(contourdb |`){name}\b", TEXT)
    options = [
        option
        for parameter in COMMANDS[name].params
        for option in parameter.opts
        if option.startswith("--")
    ]
    assert [option for option in options if option not in TEXT] == []


def test_every_public_name_is_documented_and_importable():
    page = (ROOT / "docs/python.md").read_text()
    methods = [
        name for name in vars(retrieval.Collection) if not name.startswith("_") and name != "close"
    ]
    assert [name for name in (*retrieval.__all__, *methods) if name not in page] == []
    assert all(getattr(retrieval, name) for name in retrieval.__all__)


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\(([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)
