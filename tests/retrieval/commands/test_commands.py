import csv
import io
import json
import os
import pty
import shutil
import subprocess
import sys
from contextlib import suppress

import networkx as nx
import pytest
from PIL import Image

from tests.tools import COMMAND, clutter, lines


def test_a_first_search_is_one_command(cli, folder, demo):
    run = cli("search", demo.scene(3), demo.drawing("key"), "--in", folder, "--top", 2, "--json")
    hits = lines(run)
    assert [(hit["query"], hit["rank"]) for hit in hits] == [
        (str(query), rank) for query in (demo.scene(3), demo.drawing("key")) for rank in (1, 2)
    ]
    assert (hits[0]["path"], hits[0]["confident"]) == (str(folder / "3.jpg"), True)
    assert "as a photo" in run.stderr
    assert "as a drawing" in run.stderr


def test_nothing_verified_is_said_and_is_status_one_with_confident(cli, small, tmp_path):
    clutter(0).save(absent := tmp_path / "absent.jpg")
    run = cli("search", absent)
    assert (run.returncode, "No verified match" in run.stderr, len(run.stdout.splitlines())) == (
        0,
        True,
        7,
    )
    run = cli("search", absent, "--confident")
    assert (run.returncode, run.stdout) == (1, "")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("search missing.jpg", "No such file"),
        ("search empty.jpg", "empty"),
        ("search text.jpg", "not a picture"),
        ("search photos", "a folder"),
        ("search photos/0.jpg --box 0,0,900,900", "outside the picture"),
        ("search photos/0.jpg --box 1,2", "four numbers"),
        ("search photos/0.jpg --db nowhere", "No collection at"),
        ("search photos/0.jpg --json --csv", "Choose one"),
        ("search photos/0.jpg --report photos/1.jpg", "must end in"),
        ("search photos/0.jpg --under typo", "typo"),
        ("index typo --db nowhere", "does not exist"),
        ("index photos --db text.jpg", "it is a file"),
        ("index --model resnet", "Unknown model"),
        ("sql nonsense", "SQL error"),
        ("eval text.jpg", "not a manifest"),
        ("graph photos/0.jpg --out missing/a.svg", "folder does not exist"),
        ("search photos/0.jpg --report own.html", "did not make it"),
        ("merge nowhere", "No collection at"),
        ("demo photos", "already holds other files"),
    ],
)
def test_a_wrong_call_gets_one_line_and_status_two(
    cli, small, tmp_path, monkeypatch, arguments, cause
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty.jpg").touch()
    (tmp_path / "own.html").write_text("mine")
    (tmp_path / "text.jpg").write_text("words")
    run = cli(*arguments.split())
    assert (run.returncode, run.stdout, len(run.stderr.splitlines())) == (2, "", 1)
    assert cause in run.stderr
    assert not (tmp_path / "nowhere").exists()


def test_one_bad_query_does_not_stop_the_others(cli, small, demo):
    run = cli("search", "missing.jpg", demo.scene(1), "--csv", "--top", 1)
    assert (run.returncode, [row["rank"] for row in csv.DictReader(io.StringIO(run.stdout))]) == (
        2,
        ["1"],
    )


def test_names_cannot_become_formulas_or_split_a_pipe(cli, empty, demo):
    empty.add(demo.scene(0), key := "=HYPERLINK(1)\n\x1b[2J")
    row = next(csv.DictReader(io.StringIO(cli("search", demo.scene(0), "--csv").stdout)))
    assert row["path"] == r"'=HYPERLINK(1)\n\x1b[2J"
    assert cli("search", demo.scene(0), "--null").stdout == key + "\0"
    assert len(cli("list", "--paths").stdout.splitlines()) == 1
    assert "\x1b" not in cli("search", demo.scene(0)).stdout


def test_in_a_terminal_paths_are_links_and_escapes_are_text(small, folder):
    shutil.copy(folder / "0.jpg", folder / "[bold]\x1b[2J.jpg")
    small.index()
    ours, theirs = pty.openpty()
    subprocess.run(
        [*COMMAND, "list"],
        stdout=theirs,
        check=True,
        env=os.environ | {"TERM": "xterm", "COLUMNS": "250"},
    )
    os.close(theirs)
    shown = b""
    with suppress(OSError), open(ours, "rb", buffering=0) as terminal:
        while chunk := terminal.read(4096):
            shown += chunk
    assert (folder / "0.jpg").as_uri().encode() in shown
    assert (rb"[bold]\x1b[2J.jpg" in shown, b"\x1b[2J" in shown) == (True, False)


def test_no_output_is_written_over_a_users_picture(cli, folder):
    Image.open(folder / "0.jpg").save(own := folder / "own.png")
    before = own.read_bytes()
    assert cli("match", folder / "0.jpg", own, "--picture", own).returncode == 2
    assert cli("graph", own, "--out", own).returncode == 2
    assert own.read_bytes() == before
    assert [
        cli("match", folder / "0.jpg", own, "--picture", folder / "new.png").returncode
        for _ in range(2)
    ] == [0, 0]
    assert Image.open(folder / "new.png").width == 1400


def test_graph_exports_agree(cli, small, folder, tmp_path):
    for suffix in ("graphml", "json", "svg", "png"):
        assert cli("graph", folder / "0.jpg", "--out", tmp_path / f"g.{suffix}").returncode == 0
    graphml = nx.read_graphml(tmp_path / "g.graphml")
    linked = nx.node_link_graph(json.loads((tmp_path / "g.json").read_text()), edges="edges")
    assert nx.utils.edges_equal(graphml.edges, linked.edges)
    assert set(graphml) == set(small.graph(folder / "0.jpg"))


def test_the_report_stands_alone(cli, small, demo, tmp_path):
    cli("search", demo.drawing("key"), "--report", tmp_path / "hits.html")
    assert (tmp_path / "hits.html").read_text().count('href="data:image/jpeg') == 7


def test_every_data_command_prints_json_lines(cli, small, folder):
    shutil.copy(folder / "0.jpg", folder / "copy.jpg")
    assert lines(cli("index", "--json"))[0]["reused"] == 1
    assert lines(cli("info", "--json"))[0]["pictures"] == len(lines(cli("list", "--json"))) == 7
    assert lines(cli("groups", "--json"))[0]["paths"] == [
        str(folder / "0.jpg"),
        str(folder / "copy.jpg"),
    ]
    assert lines(cli("sql", "SELECT x'00ff' AS bytes", "--json")) == [{"bytes": "00ff"}]
    assert lines(cli("check", "--json")) == [{"sound": True, "problems": []}]
    assert lines(cli("remove", folder / "copy.jpg", "--json")) == [{"removed": 1}]


@pytest.mark.parametrize(
    ("command", "heavy"), [("--help", {"numpy", "numba"}), ("info", {"numba", "faiss", "cv2"})]
)
def test_light_commands_import_nothing_heavy(small, command, heavy):
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "cli", command],
        capture_output=True,
        text=True,
        check=True,
    )
    assert not heavy & {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}


def test_a_piped_table_is_utf8_whatever_the_code_page(small, folder, monkeypatch):
    (folder / "0.jpg").rename(folder / "写真.jpg")
    small.index()
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    assert "写真.jpg".encode() in subprocess.run([*COMMAND, "list"], capture_output=True).stdout
