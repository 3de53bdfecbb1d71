"""The shape of the code itself."""

import ast
import re
import subprocess
import sys

import networkx as nx
import pytest

from tests.conftest import ROOT

LAYERS = ["graphs", "index", "retrieval", "cli"]
FILES = [ROOT / "cli.py", *(path for layer in LAYERS for path in (ROOT / layer).rglob("*.py"))]
MODULES = {".".join(path.relative_to(ROOT).with_suffix("").parts): path for path in FILES}


def imports():
    """Between modules, wherever in a file they stand."""
    graph = nx.DiGraph()
    for module, path in MODULES.items():
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom):
                named = [node.module, *(f"{node.module}.{name.name}" for name in node.names)]
                graph.add_edges_from((module, other) for other in named if other in MODULES)
            elif isinstance(node, ast.Constant) and node.value in MODULES.keys() - {"cli"}:
                graph.add_edge(module, node.value)  # imported by name
    return graph


def test_imports_point_one_way_and_make_no_circle():
    def height(module):
        return LAYERS.index(module.partition(".")[0])

    graph = imports()
    assert len(graph.edges) > 100
    assert [(user, used) for user, used in graph.edges if height(user) < height(used)] == []
    assert list(nx.simple_cycles(graph)) == []


def test_all_sql_is_in_the_store():
    statement = re.compile(r"\"(SELECT|INSERT|UPDATE|DELETE|PRAGMA|CREATE) (?!path, width FROM)")
    found = {module for module, path in MODULES.items() if statement.search(path.read_text())}
    assert {module.rpartition(".")[0] for module in found} == {"index.store"}


def test_no_statement_needs_a_later_sqlite_than_3_34():
    later = re.compile(r"RETURNING|MATERIALIZED|ON CONFLICT DO UPDATE|DROP COLUMN|STRICT|->>")
    assert [path for path in ROOT.glob("index/store/*.*") if later.search(path.read_text())] == []


@pytest.mark.parametrize("name", ["index.py", "graphs.py", "graphs/__init__.py"])
def test_a_users_module_of_our_name_is_named_and_not_run(tmp_path, name):
    (own := tmp_path / name).parent.mkdir(exist_ok=True)
    own.write_text("print('ran')")
    (tmp_path / "script.py").write_text("from retrieval import Collection")
    run = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, text=True)
    assert (run.stdout, f"ImportError: {own} is in the way" in run.stderr) == ("", True)


@pytest.mark.parametrize(
    "command", [["index"], ["info"], ["list"], ["sql", "SELECT 1"], ["related", "0.jpg"]]
)
def test_a_command_with_no_pictures_to_analyse_loads_no_heavy_library(small, folder, command):
    small.groups()
    arguments = [sys.executable, "-X", "importtime", "-m", "cli", *command]
    run = subprocess.run(arguments, capture_output=True, text=True, cwd=folder, check=True)
    assert set(re.findall(r"\| +(\w+)$", run.stderr, re.MULTILINE)) & {
        "numba",
        "faiss",
        "numpy",
        "sqlite3",
    } == {"sqlite3"}
