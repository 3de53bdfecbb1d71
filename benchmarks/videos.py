"""Stills from videos, filmed screens, and indexing beside ffmpeg, which must be on PATH."""

import shutil
import tempfile
from itertools import starmap
from pathlib import Path

from benchmarks.common import Bench, run_parts, table
from benchmarks.timing import contourdb, process
from retrieval import evaluate

SHOTS = ("bikes", "street-artist", "yoga", "beach", "ice_cream", "swing")  # about a minute
REPEATS = 5
CODINGS = {
    "With B-frames, 8 Mb/s": "-preset veryfast -b:v 8M",
    "As phones write, 16 Mb/s": "-preset superfast -bf 0 -g 30 -sc_threshold 0 -b:v 16M",
}


def stills(bench: Bench) -> None:
    found = evaluate(bench.data / "videos.json", db := bench.work / "videos")
    frames = contourdb("info", "--db", db, "--json").json["frames"]
    figures = (found[name] for name in ("top1", "in_span", "verified_precision"))
    table(["Top-1", "... in a span", "Verified: right", "Frames"], [[*figures, frames]])


def screens(bench: Bench) -> None:
    with bench.collection("videos") as collection:
        scope = {"under": bench.manifest("videos").folders, "confident": True}
        rows = (
            [path.name, [Path(hit.path).name for hit in collection.search(path, **scope)]]
            for path in sorted((bench.data / "videos/filmed-screens").iterdir())
        )
        table(["Recording", "Verified"], rows)


def _made(bench: Bench, number: int, coding: str) -> Path:
    """The clips enlarged to 1080p, with a sensor's noise."""
    if not (path := bench.work / f"1080p-{number}.mp4").exists():
        clips, once = bench.data / "videos/clips", path.with_suffix(".once.mp4")
        inputs = [word for name in SHOTS for word in ("-i", clips / f"{name}.mp4")]
        steps = [f"[{i}]scale=1920:1080,setsar=1,fps=30[v{i}];" for i in range(len(SHOTS))]
        steps += [f"[v{i}]" for i in range(len(SHOTS))]
        graph = "".join(steps) + f"concat={len(SHOTS)},noise=alls=4:allf=t"
        coded = "-c:v", "libx264", *coding.split(), once
        process("ffmpeg", "-y", *inputs, "-filter_complex", graph, *coded)
        process("ffmpeg", "-stream_loop", REPEATS - 1, "-i", once, "-c", "copy", path)
    return path


def speed(bench: Bench) -> None:
    def row(name: str, path: Path) -> list[object]:
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as db:
            shutil.copy(path, folder)
            theirs = process("ffmpeg", "-i", path, "-an", "-f", "null", "-")
            ours = contourdb("index", folder, "--db", db, "--json")
        return [name, ours, theirs, f"{theirs.seconds / ours.seconds:.2f}"]

    files = {name: _made(bench, i, CODINGS[name]) for i, name in enumerate(CODINGS)}
    files["Black"] = bench.data / "videos/kinds/long_1080p_lowbitrate.mp4"
    table(
        ["1080p H.264", "Indexing, s (MB)", "ffmpeg", "Times as fast"],
        starmap(row, files.items()),
    )


if __name__ == "__main__":
    run_parts(__doc__, stills, screens, speed)
