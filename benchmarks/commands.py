"""Each command as a whole process: seconds, and the peak MB of all its processes together.

Run `benchmarks.large` first. Its collections are left as they were. `benchmarks.links scale` has
the commands on the links.
"""

import os
import tempfile
from pathlib import Path

from benchmarks.common import Bench, columns, pictures_in, run_parts, table
from benchmarks.large import chosen_collections, large_collection, made_folder, real_folders
from benchmarks.timing import contourdb, seconds
from retrieval import Collection
from retrieval.collection import reads_words


def reading(bench: Bench) -> None:
    photo, drawing = (bench.manifest(name).queries[0][0] for name in ("ukbench", "ethz"))

    def column(name: str) -> dict[str, object]:
        commands = {
            "`search`: photo": ["search", photo],
            "`search`: drawing": ["search", drawing],
            "`info`": ["info"],
            "`list`": ["list"],
            "`sql`: a scan": [
                "sql",
                "SELECT max(length) FROM pictures JOIN regions ON picture = id",
            ],
            "`check`": ["check"],
        }
        with Collection(db := large_collection(bench, name), create=False) as collection:
            if reads_words(collection):
                commands["`search`: words"] = ["search", "--words", "a red bicycle"]
            size, count = collection.info()["stored_bytes"], len(collection)
        thumbnails = sum(path.stat().st_size for path in pictures_in(db / "thumbnails"))
        contourdb("search", photo, drawing, "--db", db)  # which brings it into the disk's cache
        return {
            "Stored KB a picture": f"{size / count / 1000:.1f}",
            "Thumbnail KB": f"{thumbnails / count / 1000:.1f}",
        } | {row: contourdb(*command, "--db", db) for row, command in commands.items()}

    columns(chosen_collections(bench), column)


def writing(bench: Bench) -> None:
    """On a copy, which `merge` makes."""
    fresh = bench.data / "holidays"

    def column(name: str) -> dict[str, object]:
        with tempfile.TemporaryDirectory(dir=bench.work) as scratch:
            db, folder = Path(scratch, "merged"), made_folder(bench, name)
            commands = {
                "`merge`": ["merge", large_collection(bench, name)],
                "`rebuild`": ["rebuild"],
                "`backup`": ["backup", Path(scratch, "backup")],
                f"`index` {len(pictures_in(fresh))} more": ["index", fresh],
                "`remove` them": ["remove", fresh],
            }
            runs = {row: contourdb(*command, "--db", db) for row, command in commands.items()}
            moved = folder.rename(folder.with_suffix(".moved"))
            try:
                runs["`relocate`"] = contourdb("relocate", folder, moved, "--db", db)
            finally:
                moved.rename(folder)
        return dict(runs)

    columns(chosen_collections(bench), column)


def unchanged(bench: Bench) -> None:
    """An `index` of the 100,000 with nothing to do, beside a look at each file's dates."""

    def walk() -> None:
        for folder in (bench.work / "made", *real_folders(bench)):
            for parent, _, names in os.walk(folder):
                for name in names:
                    os.stat(os.path.join(parent, name))

    walk()
    run = contourdb("index", "--db", large_collection(bench, 100_000))
    table(["`index`", "A bare walk"], [[run, seconds(walk)]])


if __name__ == "__main__":
    run_parts(__doc__, reading, writing, unchanged)
