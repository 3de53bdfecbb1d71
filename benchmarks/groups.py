"""Accuracy of `groups`: made copies, edits and near misses beside pHash, and ukbench's scenes.

`spare` needs exiftool, ImageMagick's convert and cjxl on the PATH.
Set PEER_PYTHON as for `benchmarks.speed`. Set SEED for another draw of the made pictures.
"""

import io
import json
import os
import random
import shutil
import string
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import Image, ImageOps

from benchmarks import made
from benchmarks.common import Bench, pictures_in, run_parts, table
from benchmarks.speed import peer
from benchmarks.timing import seconds
from retrieval import Collection

PHOTOS, FORMS, PAGES, ICONS = 200, 12, 16, 12
PHASH_LIMITS = (2, 10)  # bits: a strict and a usual setting
# exiftool's names for what tells how a file is encoded, or what saved it when.
NOT_DESCRIPTIVE = """System:all ExifTool:all FileType FileTypeExtension MIMEType ExifByteOrder
ImageWidth ImageHeight EncodingProcess BitsPerSample ColorComponents YCbCrSubSampling JFIFVersion
ResolutionUnit XResolution YResolution ThumbnailOffset StripOffsets StripByteCounts RowsPerStrip
QuickTime:all Jpeg2000:all ColorPrimaries TransferCharacteristics MatrixCoefficients Compression
Filter Interlace BitDepth ColorType ProfileName VP8Version HorizontalScale VerticalScale BMPVersion
PlanarConfiguration PhotometricInterpretation SamplesPerPixel PixelsPerMeterX PixelsPerMeterY
ImageLength Planes NumColors NumImportantColors""".split()


@dataclass(frozen=True, slots=True)
class Made:
    original: str  # the file that it was made from
    relation: str  # "copy", "edit", "near miss", or "original"
    change: str


def make_pictures(bench: Bench, folder: Path, seed: int) -> dict[str, Made]:
    """By path. Each original has a copy or two, and each photo edits and a near miss."""
    dice, files = random.Random(seed), dict[str, Made]()
    folder.mkdir(exist_ok=True)

    def save(
        content: bytes, original: str = "", relation: str = "original", change: str = ""
    ) -> str:
        path = folder / f"{len(files):04}"
        if not path.exists():
            path.write_bytes(content)
        files[str(path)] = Made(original or str(path), relation, change)
        return str(path)

    def with_copies(content: bytes, count: int = 1) -> tuple[str, Image.Image]:
        original, image = save(content), Image.open(io.BytesIO(content)).convert("RGB")
        for name in dice.sample(sorted(made.COPIES), count):
            save(made.COPIES[name](image, dice), original, "copy", name)
        return original, image

    scenes = [path for name in ("ukbench", "holidays") for path, _ in bench.manifest(name).queries]
    for number, path in enumerate(dice.sample(scenes, PHOTOS)):
        original, image = with_copies(Path(path).read_bytes(), 1 + number % 2)
        chosen = [(made.EDITS, "edit")] * (1 + (number % 4 == 0)) + [
            (made.NEAR_MISSES, "near miss")
        ] * (number % 4 > 0)
        for (changes, relation), skip in zip(chosen, (0, 4), strict=False):
            name = list(changes)[(number + skip) % len(changes)]
            save(
                made.encoded(changes[name](image, dice), "JPEG", quality=90),
                original,
                relation,
                name,
            )
    for style in range(FORMS):
        figures = [dice.randint(1000, 9999) for _ in range(8)]
        original, _ = with_copies(made.encoded(made.form(seed + style, figures), "PNG"))
        for row in (1, 4, 6):
            other = [figure + (i == row) for i, figure in enumerate(figures)]
            save(
                made.encoded(made.form(seed + style, other), "PNG"),
                original,
                "near miss",
                "One figure of a form",
            )
    for _ in range(PAGES):
        with_copies(made.encoded(made.text_page(dice, dice.choice([18, 24, 32])), "PNG"))
    for letter in dice.sample(string.ascii_uppercase, ICONS):
        with_copies(made.encoded(made.icon(dice, letter), "PNG"), 2)
    return files


def _pairs(groups: Iterable[Iterable[str]]) -> set[tuple[str, str]]:
    return {pair for paths in groups for pair in combinations(sorted(paths), 2)}


def _for_pillow(path: str, work: Path) -> Path:
    pixels = imagecodecs.jpegxl_decode(Path(path).read_bytes())
    Image.fromarray(pixels).save(decoded := work / f"decoded-{Path(path).name}.png")
    return decoded


def duplicates(bench: Bench) -> None:
    seed = int(os.environ.get("SEED", 0))
    files = make_pictures(bench, folder := bench.work / f"edited-{seed}", seed)
    with tempfile.TemporaryDirectory() as db, Collection(db) as collection:
        indexing, found = seconds(lambda: collection.index(folder)), []
        grouping = seconds(lambda: found.extend(collection.groups()))
    same, edited = (
        _pairs(group.paths for group in found if group.kind == kind)
        for kind in ("duplicate", "edit")
    )
    readable = [
        _for_pillow(path, bench.work) if files[path].change == "JPEG XL" else path for path in files
    ]
    hashes = peer("phash", readable, [], vectors=True).json["vectors"]
    bits, paths = np.unpackbits(np.array(hashes, np.uint8), axis=1), list(files)
    gaps = (bits[:, None] != bits).sum(axis=2)

    def content(path: str) -> str:
        return files[path].original if files[path].relation == "copy" else path

    def row(
        label: str, same: set[tuple[str, str]], edited: set[tuple[str, str]] | None
    ) -> list[object]:
        def share(relation: str, pairs: set[tuple[str, str]]) -> float:
            return float(
                np.mean(
                    [
                        (one.original, path) in pairs
                        for path, one in files.items()
                        if one.relation == relation
                    ]
                )
            )

        false = sum(content(one) != content(other) for one, other in same)
        if edited is None:
            return [label, false, share("copy", same), "", "", ""]
        unrelated = sum(files[one].original != files[other].original for one, other in edited)
        return [
            label,
            false,
            share("copy", same),
            share("edit", edited - same),
            share("near miss", edited - same),
            unrelated,
        ]

    rows = [row("contourdb", same, edited)]
    for limit in PHASH_LIMITS:
        near = {(paths[i], paths[j]) for i, j in np.argwhere(np.triu(gaps <= limit, 1))}
        rows.append(row(f"pHash within {limit} bits", near, None))
    table(
        [
            f"{len(files)} files",
            "False duplicates",
            "Copies",
            "Edits",
            "Near misses as edits",
            "False edits",
        ],
        rows,
    )
    missed = Counter(
        one.change
        for path, one in files.items()
        if one.change
        and (one.original, path) not in (same if one.relation == "copy" else edited - same)
    )
    table(["Missed or misnamed", "Files"], missed.most_common())
    table(["Indexing, s", "Grouping, s"], [[round(indexing), round(grouping)]])


def _tags(paths: list[str]) -> dict[str, set[tuple[str, str]]]:
    """What exiftool finds in each file that describes the picture, and not its encoding."""
    skipped = [f"--{name}" for name in NOT_DESCRIPTIVE]
    command = ["exiftool", "-json", "-n", "-a", "-e", "-b", "-G4", *skipped, *paths]
    return {
        row.pop("SourceFile"): {
            (name.rpartition(":")[2], f"{value:.6g}" if isinstance(value, float) else str(value))
            for name, value in row.items()
        }
        for row in json.loads(subprocess.run(command, capture_output=True).stdout)
    }


def _by_program(command: str) -> Callable[[Path, Path, random.Random], object]:
    def run(original: Path, copy: Path, dice: random.Random) -> None:
        numbers = {"size": dice.randint(30, 90), "quality": dice.randint(50, 90)}
        words = [word.format(a=original, b=copy, **numbers) for word in command.split()]
        subprocess.run(words, check=True, capture_output=True)

    return run


def _by_pillow(name: str) -> Callable[[Path, Path, random.Random], object]:
    def run(original: Path, copy: Path, dice: random.Random) -> None:
        upright = ImageOps.exif_transpose(Image.open(original)).convert("RGB")
        copy.write_bytes(made.COPIES[name](upright, dice))

    return run


ORDINARY = {  # each with the suffix of its files
    "Identical": (".jpg", lambda original, copy, _: shutil.copy(original, copy)),
    "Stripped by exiftool": (".jpg", _by_program("exiftool -all= -o {b} {a}")),
    "Shrunk by ImageMagick": (".jpg", _by_program("convert {a} -resize {size}% {b}")),
    "Recompressed by ImageMagick": (".jpg", _by_program("convert {a} -quality {quality} {b}")),
    "Packed by cjxl": (".jxl", _by_program("cjxl {a} {b}")),
    **{f"{name}, by Pillow": ("", _by_pillow(name)) for name in made.COPIES},
}


def spare(bench: Bench) -> None:
    """Copies of cameras' files, each alone with its original. The copies are the older files."""
    dice = random.Random(int(os.environ.get("SEED", 0)))
    cameras = pictures_in(bench.data / "formats/exif-samples/jpg")
    photos = [
        path
        for name in ("holidays", "paintings", "books")
        for path in dice.sample(pictures_in(bench.data / name), 15)
    ]
    originals = [path for path in cameras + photos if min(Image.open(path).size) >= 200]
    rows = []
    for name, (suffix, make) in ORDINARY.items():
        with tempfile.TemporaryDirectory() as scratch, Collection(f"{scratch}/db") as collection:
            (folder := Path(scratch).resolve() / "files").mkdir()
            for number, path in enumerate(originals):
                make(path, folder / f"copy-{number}{suffix}", dice)
                shutil.copy(path, folder / f"original-{number}.jpg")
            collection.index(folder)
            groups = collection.groups(kind="duplicate")
            pairs = [(group.paths[0], row) for group in groups for row in group.spare]
            tags = _tags([str(path) for path in folder.iterdir()])
        lost = [tags[row["path"]] - tags[kept] for kept, row in pairs]
        named = sum("original-" in row["path"] and not row["identical"] for _, row in pairs)
        rows.append([name, len(pairs) / len(originals), named, sum(map(bool, lost))])
        if any(lost):
            print(name, "loses", Counter(tag for some in lost for tag, _ in some), file=sys.stderr)
    header = [
        "One of the two is spare",
        "That is the original",
        "It has a tag that the other lacks",
    ]
    rows.append(
        [
            "All",
            float(np.mean([row[1] for row in rows])),
            *np.sum([row[2:] for row in rows], axis=0),
        ]
    )
    table([f"Copies of {len(originals)} files", *header], rows)


def scenes(bench: Bench) -> None:
    """Pairs that `groups` puts together in ukbench. Any pair with a distractor counts as false."""
    manifest = bench.manifest("ukbench")
    true = _pairs([path, *answers] for path, answers in manifest.queries)
    with tempfile.TemporaryDirectory() as db, Collection(db) as collection:
        collection.index(*manifest.folders)
        found = _pairs(group.paths for group in collection.groups())
    table(
        ["Precision", "Recall"], [[len(found & true) / len(found), len(found & true) / len(true)]]
    )


if __name__ == "__main__":
    run_parts(__doc__, duplicates, spare, scenes)
