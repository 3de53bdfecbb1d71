"""Measuring a search against known answers: a manifest, or a folder of groups."""

import json
import math
import os
import tempfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from graphs.arrays import Floats
from graphs.geometry import box_overlap
from index.errors import InputError
from index.paths import checked_folder
from index.progress import Progress, quiet
from retrieval.collection import Collection, reads_words
from retrieval.results import Hit
from retrieval.scope import PathLike

TOP = 300
FIRST = 10
FALSE_BOXES_PER_PICTURE = 0.3

Answers = dict[str, Floats]  # each right answer's real path, and its (n, 4) true boxes
Overlap = Callable[[Floats, Floats], Floats]  # a box against true boxes: 0.5 or more is correct


@dataclass(frozen=True, slots=True)
class Manifest:
    folders: list[str]
    queries: list[tuple[str, Answers]]
    words: dict[str, str] = field(default_factory=dict)  # by query path: what it shows


def read_manifest(path: Path) -> Manifest:
    """Read a benchmark's manifest. The paths in it are relative to the manifest's folder."""

    def resolved(name: str) -> str:
        return os.path.realpath(path.parent / name)

    try:
        manifest = json.loads(path.read_bytes())
        queries = [
            (resolved(entry["query"]), _answers(entry["relevant"], resolved))
            for entry in manifest["queries"]
        ]
        words = {
            resolved(entry["query"]): entry["words"]
            for entry in manifest["queries"]
            if "words" in entry
        }
        if isinstance(manifest["folders"], str):
            raise TypeError("folders must be a list")
        folders = [resolved(folder) for folder in manifest["folders"]]
    except OSError as error:
        raise InputError(f"Cannot read the manifest {path}: {error.strerror}.") from error
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(
            f'{path} is not a manifest ({cause}). Its form is {{"folders": [...], '
            '"queries": [{"query": PATH, "relevant": {PATH: [BOX, ...]}}]}.'
        ) from error
    if not folders or not queries or not all(answers for _, answers in queries):
        raise InputError(f"{path} needs a folder, a query, and a relevant picture for each query.")
    return Manifest(folders, queries, words)


def _answers(relevant: Any, resolved: Callable[[str], str]) -> Answers:
    named = {name: [] for name in relevant} if isinstance(relevant, list) else dict(relevant)
    return {
        resolved(name): np.array(boxes, np.float32).reshape(len(boxes), 4)
        for name, boxes in named.items()
    }


def folder_queries(folder: str, paths: set[str]) -> list[tuple[str, Answers]]:
    """Each picture as a query, whose right answers are the other pictures in its subfolder."""
    groups = defaultdict(list)
    for path in sorted(paths):
        group, _, rest = os.path.relpath(path, folder).partition(os.sep)
        if rest:
            groups[group].append(path)
    nowhere = np.zeros((0, 4), np.float32)
    queries = [
        (path, {other: nowhere for other in group if other != path})
        for group in groups.values()
        for path in group
        if len(group) > 1
    ]
    if not queries:
        raise InputError(
            f"{folder} has no subfolder with two pictures or more. Put each group in its own."
        )
    return queries


def average_precision(ranks: Sequence[int], relevant: int) -> float:
    """Average precision, from the ascending, 0-based `ranks` of the relevant pictures returned."""
    return sum((found + 1) / (rank + 1) for found, rank in enumerate(ranks)) / relevant


def normalised_rank(ranks: Sequence[int], relevant: int, pictures: int) -> float:
    """Equation 9 of the regions paper: 0 is perfect. A picture that was not returned ranks last."""
    missing = range(pictures - 1, pictures - 1 - (relevant - len(ranks)), -1)
    return (sum(ranks) + sum(missing) - relevant * (relevant - 1) / 2) / (pictures * relevant)


def found_rate(
    hits: Sequence[Hit], answers: Answers, pictures: int, overlap: Overlap = box_overlap
) -> float:
    """The share of true boxes found, best score first, before the false boxes pass their limit."""
    boxes = sorted(
        ((match.score, hit.path, match.box) for hit in hits for match in hit.matches),
        key=lambda row: -row[0],
    )
    free = {path: np.ones(len(true), np.bool_) for path, true in answers.items()}
    claimed = false = 0
    for _, path, box in boxes:
        overlaps = (
            overlap(np.array(box, np.float32), answers[path]) * free[path]
            if path in answers
            else np.zeros(0)
        )
        if overlaps.max(initial=0) >= 0.5:
            free[path][overlaps.argmax()] = False
            claimed += 1
        elif (false := false + 1) > FALSE_BOXES_PER_PICTURE * pictures:
            break
    return claimed / sum(map(len, answers.values()))


def measure(hits: Sequence[Hit], answers: Answers, pictures: int) -> dict[str, float]:
    """One query's figures. `pictures` is how many could have been returned."""
    order = list(dict.fromkeys(hit.path for hit in hits))
    ranks = [rank for rank, path in enumerate(order) if path in answers]
    verified = {hit.path for hit in hits if hit.confident}
    boxed = any(map(len, answers.values()))
    return {
        "mAP": average_precision(ranks, len(answers)),
        "top1": float(ranks[:1] == [0]),
        "normalised_rank": normalised_rank(ranks, len(answers), pictures),
        "found": found_rate(hits, answers, pictures) if boxed else math.nan,
        "confident": float(bool(verified)),
        "verified": len(verified),
        "verified_right": len(verified & answers.keys()),
    }


def evaluate(
    benchmark: PathLike,
    db: PathLike | None = None,
    *,
    model: PathLike | None = None,
    progress: Progress = quiet,
    **options: Any,
) -> dict[str, Any]:
    """Index a manifest's folders, in `db` or a temporary collection, and run its queries."""
    path = Path(benchmark).expanduser()
    manifest = Manifest([os.path.realpath(path)], []) if path.is_dir() else read_manifest(path)
    for folder in manifest.folders:
        checked_folder(folder)
    with ExitStack() as stack:
        collection = stack.enter_context(
            Collection(db or stack.enter_context(tempfile.TemporaryDirectory()))
        )
        collection.index(*manifest.folders, model=model, progress=progress)
        paths = {
            row["path"] for folder in manifest.folders for row in collection.list(under=folder)
        }
        queries = manifest.queries or folder_queries(manifest.folders[0], paths)
        for answer in (
            answer for _, answers in queries for answer in answers if answer not in paths
        ):
            raise InputError(
                f"{answer} is listed as relevant, "
                "but is not a readable picture in the manifest's folders."
            )
        options["under"] = manifest.folders
        figures = []
        for (query, answers), hits in zip(
            queries,
            collection.search_many([query for query, _ in queries], TOP, **options),
            strict=True,
        ):
            figures.append(measure(hits, answers, len(paths - {query})))
            progress("Searching", len(figures), len(queries))
        by_words = _by_words(collection, manifest, len(paths), options, progress)
    verified, right = (
        sum(row.pop(name) for row in figures) for name in ("verified", "verified_right")
    )
    columns = {
        name: [row[name] for row in figures if not math.isnan(row[name])] for name in figures[0]
    }
    means = {
        name: round(float(np.mean(values)), 4) if values else None
        for name, values in columns.items()
    }
    return {
        "pictures": len(paths),
        "queries": len(queries),
        **means,
        "verified_precision": round(right / verified, 4) if verified else None,
        "verified_recall": round(right / sum(len(answers) for _, answers in queries), 4),
        **by_words,
    }


def _by_words(
    collection: Collection,
    manifest: Manifest,
    pictures: int,
    options: dict[str, Any],
    progress: Progress,
) -> dict[str, float]:
    """The mAP of searching by words alone, and the top-10 precision of words and query together."""
    worded = [(query, answers) for query, answers in manifest.queries if query in manifest.words]
    if not worded or options.get("method", "best") != "best" or not reads_words(collection):
        return {}
    figures = []
    for query, answers in worded:
        asked = options | {"words": manifest.words[query]}
        alone, both = (
            collection.search(None, TOP, **asked),
            collection.search(query, FIRST, **asked),
        )
        boxed = sum(hit.path in answers and bool(hit.matches) for hit in both)
        figures.append([measure(alone, answers, pictures)["mAP"], boxed / min(FIRST, len(answers))])
        progress("Searching by words", len(figures), len(worded))
    means = np.mean(figures, axis=0).round(4).tolist()
    return dict(zip(("words_mAP", "words_and_query_top10"), means, strict=True))
