"""Known answers to measure a search against: a manifest, or a folder of groups."""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from graphs.arrays import Floats
from index.errors import InputError
from retrieval.parts import Part


class Answers(dict[str, Floats]):
    """What is known of one query: each right answer's real path, and its (n, 4) true boxes."""

    def __init__(
        self,
        right: Mapping[str, Any],
        ignored: Iterable[str] = (),
        words: str | None = None,
        second: float | None = None,
    ) -> None:
        boxes = ((path, np.array(some, np.float32)) for path, some in right.items())
        super().__init__((path, some.reshape(len(some), 4)) for path, some in boxes)
        self.ignored = frozenset(ignored) - self.keys()  # pictures that count neither way
        self.words = words  # what the query shows
        self.second = second  # at which the right video shows it


@dataclass(frozen=True, slots=True)
class Manifest:
    folders: list[str]
    queries: list[tuple[str, Answers]]  # each a picture's path, or the name of a part of it
    worded: list[Answers] = field(default_factory=list)  # the queries that are words alone
    detail: bool = False


def read_manifest(path: Path) -> Manifest:
    """Read a benchmark's manifest. The paths in it are relative to the manifest's folder."""

    def resolved(name: str) -> str:
        return os.path.realpath(path.parent / name)

    try:
        manifest = json.loads(path.read_bytes())
        asked = [_query(entry, resolved) for entry in manifest["queries"]]
        folders = [resolved(folder) for folder in _list(manifest["folders"], "folders")]
    except OSError as error:
        raise InputError(f"Cannot read the manifest {path}: {error.strerror}.") from error
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(
            f'{path} is not a manifest ({cause}). Its form is {{"folders": [...], '
            '"queries": [{"query": PATH, "relevant": {PATH: [BOX, ...]}}]}.'
        ) from error
    if not folders or not asked:
        raise InputError(f"{path} needs a folder and a query.")
    queries = [(query, answers) for query, answers in asked if query]
    worded = [answers for query, answers in asked if not query]
    return Manifest(folders, queries, worded, bool(manifest.get("detail")))


def _query(entry: Any, resolved: Callable[[str], str]) -> tuple[str | None, Answers]:
    relevant = entry["relevant"]
    named = {name: [] for name in relevant} if isinstance(relevant, list) else dict(relevant)
    answers = Answers(
        {resolved(name): boxes for name, boxes in named.items()},
        map(resolved, _list(entry.get("ignore", []), "ignore")),
        entry.get("words"),
        float(entry["second"]) if "second" in entry else None,
    )
    if "query" not in entry and answers.words is not None:
        return None, answers
    if "box" not in entry:
        return resolved(entry["query"]), answers
    x0, y0, x1, y1 = map(float, _list(entry["box"], "box"))
    return resolved(entry["query"]) + Part(None, (x0, y0, x1, y1)).suffix, answers


def _list(value: Any, name: str) -> list[Any]:
    if not isinstance(value, list):
        raise TypeError(f"{name} must be a list")
    return value


def folder_queries(folder: str, paths: set[str]) -> list[tuple[str, Answers]]:
    """Each picture as a query, whose right answers are the other pictures in its subfolder."""
    groups = defaultdict(list)
    for path in sorted(paths):
        group, _, rest = os.path.relpath(path, folder).partition(os.sep)
        if rest:
            groups[group].append(path)
    queries = [
        (path, Answers({other: [] for other in group if other != path}))
        for group in groups.values()
        for path in group
        if len(group) > 1
    ]
    if not queries:
        raise InputError(
            f"{folder} has no subfolder with two pictures or more. Put each group in its own."
        )
    return queries
