"""Examples, words, a long video, sidecars and motifs through the command line, Python and the page.

Run `benchmarks.large` first; its collections are left as they were. A command is a whole process,
and the other two are warm. Each cell is seconds, with the peak MB of the command or the server.
"""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx

from benchmarks.common import WORDS_MODEL, Bench, pictures_in, run_parts, table
from benchmarks.large import SIZES, chosen_collections, large_collection
from benchmarks.timing import Run, contourdb, median_ms, memory_mb, process, served
from retrieval import Collection

HEADER = "Work", "Pictures", "Command", "Python", "Page"
HOUR = 3600
SIDECAR = """<x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmp:Rating="{}"/>
</rdf:RDF></x:xmpmeta>"""

Row = list[object]


def _row(
    label: str,
    db: Path,
    command: list[Any],
    call: Callable[[Collection], object],
    request: Callable[[httpx.Client], httpx.Response],
) -> Row:
    """The same work in each of the three ways."""
    run = min((contourdb(*command, "--db", db) for _ in range(2)), key=lambda one: one.seconds)
    with Collection(db, create=False) as collection:
        count, warm = len(collection), median_ms(call, [collection] * 3)
    with served(db) as (client, server):
        page = median_ms(lambda one: request(one).raise_for_status(), [client] * 3)
        return [
            label,
            f"{count:,}",
            run,
            f"{warm / 1000:.2f}",
            Run(page / 1000, memory_mb(server), b""),
        ]


def _once(label: str, db: Path, *command: object) -> Row:
    run = contourdb(*command, "--db", db)
    return [label, f"{contourdb('info', '--json', '--db', db).json['pictures']:,}", run, "", ""]


@contextmanager
def _copy(bench: Bench, name: int | str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=bench.work) as scratch:
        yield shutil.copytree(large_collection(bench, name), Path(scratch, "db"))


def _on_copies(bench: Bench, rows: Callable[[Path], Iterator[Row]]) -> None:
    def each() -> Iterator[Row]:
        for name in filter(str.isdigit, chosen_collections(bench)):
            with _copy(bench, name) as db:
                yield from rows(db)

    table(HEADER, each())


def _by_photo(label: str, db: Path, photo: str) -> Row:
    return _row(
        label,
        db,
        ["search", photo, "--top", 24],
        lambda collection: collection.search(photo, 24),
        lambda client: client.post("/search/photo", content=Path(photo).read_bytes()),
    )


def examples(bench: Bench) -> None:
    def rows(db: Path) -> Iterator[Row]:
        *like, unlike = map(str, pictures_in(bench.work / "made" / "000")[:4])
        yield _row(
            "Three examples and one against",
            db,
            ["search", *(f"--like={one}" for one in like), "--unlike", unlike, "--top", 24],
            lambda collection: collection.search(None, 24, like=like, unlike=unlike),
            lambda client: client.post(
                "/search/examples", params={"like": like, "unlike": unlike}, json={}
            ),
        )

    _on_copies(bench, rows)


def words(bench: Bench) -> None:
    """The smaller collection is what is left of the larger when all but one folder are removed."""

    def row(db: Path, text: str = "a red bicycle") -> Row:
        return _row(
            "Words, with boxes",
            db,
            ["search", "--words", text, "--top", 24],
            lambda collection: collection.search(None, 24, words=text),
            lambda client: client.post("/search/words", params={"words": text}),
        )

    with _copy(bench, f"{SIZES[1]}-{WORDS_MODEL}") as db:
        larger = row(db)
        with Collection(db) as collection:
            folders = {os.path.dirname(one["path"]) for one in collection.list()}
            collection.remove(*folders - {str(bench.work / "made" / "000")})
        table(HEADER, [row(db), larger])


def _hour(bench: Bench) -> Path:
    """A folder with an hour of video: the manifest's clips at 640 x 360, over and over."""
    if not (folder := bench.work / "hour").exists():
        clips, once = sorted((bench.data / "videos/clips").iterdir()), bench.work / "once.mp4"
        steps = [f"[{i}]scale=640:360,setsar=1,fps=30[v{i}];" for i in range(len(clips))]
        graph = "".join([*steps, *(f"[v{i}]" for i in range(len(clips))), f"concat={len(clips)}"])
        inputs = [word for clip in clips for word in ("-i", clip)]
        process("ffmpeg", "-y", *inputs, "-filter_complex", graph, "-preset", "veryfast", once)
        folder.mkdir()
        process(
            "ffmpeg", "-stream_loop", -1, "-i", once, "-t", HOUR, "-c", "copy", folder / "a.mp4"
        )
    return folder


def video(bench: Bench) -> None:
    def rows(db: Path) -> Iterator[Row]:
        yield _once("Adding an hour of video", db, "index", _hour(bench))
        yield _by_photo("A still from it", db, bench.manifest("videos").queries[0][0])

    _on_copies(bench, rows)


def sidecars(bench: Bench) -> None:
    """On copies of the made pictures, since it writes beside them."""

    def unchanged(label: str, db: Path) -> Row:
        return _row(label, db, ["index"], Collection.index, lambda client: client.post("/index"))

    def rows(db: Path) -> Iterator[Row]:
        made, folder = bench.work / "made", db.with_name("made")
        with Collection(db) as collection:
            for one in collection.list(under=made):
                (copy := folder / Path(one["path"]).relative_to(made)).parent.mkdir(
                    parents=True, exist_ok=True
                )
                shutil.copy2(one["path"], copy)
            collection.relocate(made, folder)
            collection.index()
        yield unchanged("An `index` with nothing changed", db)
        for number, path in enumerate(pictures_in(folder)):
            path.with_suffix(".jpg.xmp").write_text(SIDECAR.format(number % 6))
        yield _once("... that finds a sidecar beside each", db, "index")
        yield unchanged("... with those unchanged", db)

    _on_copies(bench, rows)


def motifs(bench: Bench) -> None:
    def rows(db: Path) -> Iterator[Row]:
        yield _once("A first `groups`", db, "groups")
        yield _once("A first `motifs`, after that", db, "motifs")
        yield _row(
            "`motifs` again",
            db,
            ["motifs"],
            Collection.motifs,
            lambda client: client.get("/motifs"),
        )

    _on_copies(bench, rows)


if __name__ == "__main__":
    run_parts(__doc__, examples, words, video, sidecars, motifs)
