import json

import pytest

from retrieval import InputError


def test_sql_sees_pictures_regions_and_one_pictures_graph(small, folder):
    graph = small.graph(folder / "0.jpg")
    kinds = [kind for _, kind in graph.nodes(data="kind")]
    edges = [kind for *_, kind in graph.edges(data="kind")]
    counts = small.sql(
        "SELECT (SELECT count(*) FROM segments) s, (SELECT count(*) FROM adjacency) a, count(*) r "
        "FROM regions JOIN pictures ON picture = id WHERE path LIKE '%/0.jpg'",
        picture=folder / "0.jpg",
    )
    assert counts == [
        {"s": kinds.count("segment"), "a": edges.count("adjacent"), "r": kinds.count("region")}
    ]
    assert (set(kinds), set(edges)) == (
        {"segment", "structure", "region"},
        {"adjacent", "member", "borders"},
    )
    assert (
        len(
            json.loads(
                small.sql("SELECT curvature(picture, region) c FROM regions LIMIT 1")[0]["c"]
            )
        )
        == 256
    )


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM files",
        "DROP TABLE graphs",
        "PRAGMA user_version = 9",
        "ATTACH '{}' AS x",
        "VACUUM INTO '{}'",
    ],
)
def test_sql_changes_nothing(small, tmp_path, sql):
    with pytest.raises(InputError, match="Only SELECT"):
        small.sql(sql.format(tmp_path / "made"))
    assert (len(small), (tmp_path / "made").exists()) == (6, False)
