"""Fit the test of a photo's match, on the matches that searches make and on made pairs.

The searches use the present fit. What they measured is kept in WORK/verification, which must be
deleted after a measure is changed.
"""

import os
import pickle
import random
import string
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps
from scipy.special import expit

from benchmarks import made
from benchmarks.common import Bench, arguments, context_in, pictures_in, table
from fitting.training import Batch, save, train
from graphs.arrays import Floats, Mask
from graphs.extract import extract
from graphs.geometry import box_under, inside
from graphs.matching.photo.query import PhotoQuery
from graphs.matching.photo.verification import VERIFIED_ODDS, verify
from graphs.packing import pack, unpack
from graphs.perceptron import Perceptron
from graphs.plate import Plate
from graphs.regions.detect import find_regions
from graphs.scene import SceneGraph
from graphs.working import from_working, to_original
from index.decoding.jpeg import plate_of, thumbnail_of
from index.decoding.reading import read_picture
from index.parallel import threads
from index.vectors.searcher import Searcher, TileSearcher
from retrieval import Collection
from retrieval.manifests import Answers
from retrieval.options import Options
from retrieval.parts import part_of
from retrieval.query import prepare
from retrieval.readings import Photo
from retrieval.search.photo import PHOTO
from retrieval.search.photo.matcher import PhotoMatcher
from retrieval.search.photo.view import PhotoView, ViewMatch
from retrieval.search.pipeline import explore

# By manifest: every how many of its queries are asked.
FITTED_ON = {"books": 1, "book-text": 1, "paintings": 1, "logos": 1, "ukbench": 2, "holidays": 1}
FITTED_ON |= {"paris": 2, "gardens-night": 2}
ROUTES = {"gardens-night"}  # where a wrong frame of the walk may still show the place
WRONG_WEIGHT = 4.0  # of a wrong match against a right one: more verifies fewer of both
MOST_ROWS = 800  # right or wrong matches of one set count together as no more than so many
UNITS, DECAY, RATE, STEPS, BATCH = 48, 0.001, 0.02, 4000, 1024
FOLDS = 3


class Row(NamedTuple):
    query: str
    picture: str
    is_right: bool
    measures: Floats


Judge = Callable[[Searcher, int, SceneGraph, ViewMatch], None]


class Watched(PhotoMatcher):
    judge_match: Judge

    def compare(self, view: PhotoView, picture: int, graph: SceneGraph) -> ViewMatch:
        match = super().compare(view, picture, graph)
        if any(one is not None for one in match.measures):
            self.judge_match(self.context.searcher, picture, graph, match)
        return match


def searched(
    collection: Collection, folders: list[str], query: str, answers: Answers, as_stored: bool
) -> list[Row]:
    """The matches of one search. `as_stored` asks with the stored graph, as links do."""
    context, rows = context_in(collection, folders), []
    photo = prepare(query, Options(mode="scene")).example
    assert isinstance(photo, Photo)
    if as_stored and not photo.boxed:
        photo = replace(photo, graph=unpack(pack(extract(photo.picture.rgb))))

    def judge(searcher: Searcher, picture: int, graph: SceneGraph, match: ViewMatch) -> None:
        box = graph.frame.tolist()
        if isinstance(searcher, TileSearcher):
            picture, box = searcher.places([picture])[picture]
        stored = next(context.searcher.stored([picture]))[1]
        path = os.fsdecode(stored.held.path)
        if path in answers.ignored or path == part_of(query).whole:
            return
        if len(answers.get(path, ())):  # a find elsewhere in a right picture is of no known kind
            outward = from_working(stored.size) @ to_original(box, graph.size)
            middles = [
                box_under(one.box, outward).reshape(2, 2).mean(axis=0) for one in match.finds()
            ]
            if not any(inside(middle, true) for middle in middles[:1] for true in answers[path]):
                return
        rows.extend(
            Row(query, path, path in answers, one) for one in match.measures if one is not None
        )

    matcher = Watched(photo, context)
    matcher.judge_match = judge
    explore(PHOTO, matcher)
    if (tiles := context.searcher.tiles()).count:
        explore(PHOTO, matcher.in_context(replace(context, searcher=tiles)))
    return rows


def of_manifest(bench: Bench, name: str) -> list[Row]:
    manifest = bench.manifest(name)
    with bench.collection(name) as collection, threads() as pool:

        def rows(number: int, asked: tuple[str, Answers]) -> list[Row]:
            as_stored = number % 3 == 2 and name != "logos"
            return searched(collection, manifest.folders, *asked, as_stored)

        found = pool.map(rows, count(), manifest.queries[:: FITTED_ON[name]])
        walk = manifest.folders[0] if name in ROUTES else "\0"
        return [row for some in found for row in some if row.is_right or walk not in row.picture]


def of_other_kinds(bench: Bench) -> list[Row]:
    """Photos of things, against those of other kinds: a ball against a watch, say."""
    folders = bench.manifest("sketchbook").folders
    paths = [str(path) for path in pictures_in(Path(folders[0]))]

    def rows(path: str) -> list[Row]:
        kind = {one for one in paths if os.path.dirname(one) == os.path.dirname(path)}
        return searched(collection, folders, path, Answers({}, kind), False)

    with bench.collection("sketchbook") as collection, threads() as pool:
        return [row for some in pool.map(rows, paths[::16]) for row in some]


Stored = tuple[SceneGraph, Plate | None]


def stored(image: Image.Image) -> Stored:
    rgb = read_picture(image).rgb
    return (graph := unpack(pack(extract(rgb)))), plate_of(thumbnail_of(rgb), graph.size)


def paired(
    name: str, image: Image.Image, right: list[Image.Image], wrong: list[Stored]
) -> Iterator[Row]:
    """One picture with its likes and with others, and again blind to an overlay that they share."""
    rgb = read_picture(image).rgb
    query = PhotoQuery.from_pixels(rgb, partial(find_regions, rgb))
    if zlib.crc32(name.encode()) % 2:
        query = PhotoQuery.from_graph(*stored(image))
    others = [*map(stored, right), *wrong]
    for _ in range(2):
        verdicts = [verify(query, query.sides, graph, lambda: plate) for graph, plate in others]  # noqa: B023
        for place, verdict in enumerate(verdicts):
            if verdict.measures is not None:
                yield Row(name, str(place), place < len(right), verdict.measures)
        finds = [one.find() for one in verdicts[len(right) :] if one.measures is not None]
        if not (shared := [find.pairs[:, 0] for find in finds if find]):
            return
        query = query.without(max(shared, key=len))


def edited(image: Image.Image, dice: random.Random) -> list[Image.Image]:
    changes = dice.sample([*made.EDITS.values(), *made.NEAR_MISSES.values()], 3)
    scan = image.rotate(dice.uniform(-2, 2), Image.Resampling.BICUBIC, fillcolor="white")
    return [scan.reduce(2), *(change(image, dice) for change in changes)]


def of_overlays(bench: Bench) -> Iterator[Row]:
    """Photos that share an overlay. None is among those on which overlays are benchmarked."""
    dice, queries = random.Random(1), bench.manifest("ukbench").queries
    photos = pictures_in(bench.data / "distractors")[13:]
    for label, overlay in made.OVERLAYS.items():

        def marked(path: str | Path, overlay: made.Change = overlay) -> Image.Image:
            return overlay(made.scaled(Image.open(path).convert("RGB"), 2), dice)

        unrelated = [stored(marked(path)) for path in dice.sample(photos[::2], 50)]
        for path, answers in dice.sample(queries, 14):
            view = dice.choice(list(answers))
            right = [Image.open(view), Image.open(path)]
            yield from paired(label + path, marked(path), right, dice.sample(unrelated, 12))
        for photo in dice.sample(photos[1::2], 20):
            right = [Image.open(photo), marked(photo).reduce(2)]
            yield from paired(label + photo.name, marked(photo), right, dice.sample(unrelated, 12))


def of_sets(bench: Bench) -> Iterator[Row]:
    """Pictures with their own edits, and with the rest of a set that has one style."""
    dice, pages = random.Random(1), pictures_in(bench.data / "books")
    sets = [
        [made.text_page(dice, size, columns) for _ in range(6)]
        for size, columns in ((18, 2), (24, 1), (40, 1))
    ]
    sets += [
        [made.icon(dice, one) for one in dice.sample(string.ascii_letters, 10)] for _ in "abcd"
    ]
    sets.append([made.form(style, dice.sample(range(10**5), 10)) for style in range(100, 112)])
    for paths in (pages[::6], pictures_in(bench.data / "distractors")[20::25]):
        sets.append([Image.open(path).convert("RGB") for path in paths])
    for number, images in enumerate(sets):
        others = [stored(image.reduce(2) if max(image.size) > 1024 else image) for image in images]
        for place, image in enumerate(images):
            rest = (others[place + 1 :] + others[:place])[:10]
            yield from paired(f"{number} {place}", image, edited(image, dice), rest)


def of_surrounds(bench: Bench) -> Iterator[Row]:
    """Different photos in one frame or ring, a little askew, and different pages with one mark."""
    dice, photos = random.Random(1), pictures_in(bench.data / "distractors")[13:]
    marks = pictures_in(bench.data / "logos" / "marks")
    for style in range(30):
        if style % 3:
            images = [
                made.surrounded(
                    Image.open(one), style, (dice.randint(180, 300), dice.randint(200, 260))
                )
                for one in dice.sample(photos, 7)
            ]
        else:
            mark = Image.open(dice.choice(marks)).convert("RGB")
            images = [made.marked_page(mark, dice) for _ in range(6)]
        askew = [
            image.rotate(dice.uniform(-9, 9), Image.Resampling.BICUBIC, fillcolor="white")
            for image in images
        ]
        others = list(map(stored, askew if style % 3 else images))
        for place, image in enumerate(images[:4]):
            rest = others[:place] + others[place + 1 :]
            hung = ImageOps.expand(image, dice.choice([0, image.width // 3]), "silver")
            yield from paired(f"{style} {place}", hung, [askew[place]], rest)


def gathered(bench: Bench) -> dict[str, list[Row]]:
    makers: dict[str, Callable[[], list[Row] | Iterator[Row]]] = {
        "overlays": partial(of_overlays, bench),
        "sets": partial(of_sets, bench),
        "surrounds": partial(of_surrounds, bench),
        **{name: partial(of_manifest, bench, name) for name in FITTED_ON},
        "other kinds": partial(of_other_kinds, bench),
    }
    (folder := bench.work / "verification").mkdir(exist_ok=True)
    for name, make in makers.items():
        if not (folder / name).exists():
            (folder / name).write_bytes(pickle.dumps([tuple(row) for row in make()]))
    return {
        name: [Row(*row) for row in pickle.loads((folder / name).read_bytes())] for name in makers
    }


def fit(measures: Floats, right: Mask, weights: Floats) -> Perceptron:
    dice = np.random.default_rng(0)

    def batches() -> Iterator[Batch]:
        for rows in dice.choice(len(right), (STEPS, BATCH), p=weights / weights.sum()):
            yield measures[rows], lambda odds: (expit(odds) - right[rows]) / BATCH  # noqa: B023

    return train(measures, batches(), STEPS, UNITS, DECAY, RATE)


def main() -> None:
    sets = gathered(arguments(__doc__))
    rows = [row for some in sets.values() for row in some]
    names = np.array([name for name, some in sets.items() for _ in some])
    measures, right = (
        np.array([row.measures for row in rows]),
        np.array([row.is_right for row in rows]),
    )
    weights = np.where(right, 1, WRONG_WEIGHT)
    for among in ((names == name) & (right == side) for name in sets for side in (False, True)):
        weights[among] *= MOST_ROWS / max(among.sum(), MOST_ROWS)

    def held_out(folds: np.ndarray) -> Mask:
        odds = np.zeros(len(rows))
        for out in (folds == fold for fold in np.unique(folds)):
            odds[out] = fit(measures[~out], right[~out], weights[~out])(measures[out])
        return odds > VERIFIED_ODDS

    def pairs(among: Mask) -> int:
        return len({rows[row][:2] for row in np.flatnonzero(among)})

    by_query = held_out(np.array([zlib.crc32(row.query.encode()) % FOLDS for row in rows]))
    by_set = held_out(np.where(names == "book-text", "books", names))
    table(
        [
            "Pairs",
            "Right",
            "Wrong",
            "Verified, other queries fitted",
            "Wrong",
            "Other sets",
            "Wrong",
        ],
        (
            [
                name,
                *(
                    pairs((names == name) & some & side)
                    for some in (True, by_query, by_set)
                    for side in (right, ~right)
                ),
            ]
            for name in sets
        ),
    )
    save("verification", fit(measures, right, weights))


if __name__ == "__main__":
    main()
