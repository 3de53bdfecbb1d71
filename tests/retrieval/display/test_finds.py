"""Handing finds on: COCO boxes, crops, and what a report says."""

import csv
import json
import shutil

import numpy as np
from PIL import Image

from retrieval import write_crops
from tests.tools import exif_for, lines


def test_coco_has_a_box_for_every_find_and_the_csv_counts_them(demo, cli, tmp_path):
    asked = ["search", demo.drawing("swan"), demo.scene(3), "--db", demo.db, "--top", "4"]
    hits = lines(cli(*asked, "--json", "--coco", out := tmp_path / "finds.json"))
    coco = json.loads(out.read_text())
    paths = {image["id"]: image["file_name"] for image in coco["images"]}
    queries = {category["id"]: category["name"] for category in coco["categories"]}
    boxes = [
        (queries[one["category_id"]], paths[one["image_id"]], [x, y, x + wide, y + high])
        for one in coco["annotations"]
        for x, y, wide, high in [one["bbox"]]
    ]
    assert boxes == [
        (hit["query"], hit["path"], find["box"])
        for hit in hits
        for i, find in enumerate(hit["matches"])
        if not i or find["confident"]
    ]
    rows = csv.DictReader(cli(*asked, "--csv", "--coco", out).stdout.splitlines())
    assert sum(int(row["finds"]) for row in rows) == len(boxes) >= 4
    out.write_text('{"mine": 1}')
    assert (cli(*asked, "--coco", out).returncode, out.read_text()) == (2, '{"mine": 1}')


def test_a_crop_is_the_originals_own_pixels_upright(empty, demo, tmp_path):
    (folder := tmp_path / "large").mkdir()
    upright = Image.open(demo.scene(4)).resize((1920, 1440))
    exif = exif_for("2020:01:02 03:04:05")
    exif[0x112] = 6
    upright.transpose(Image.Transpose.ROTATE_90).save(folder / "a.png", exif=exif)
    shutil.copy(demo.scene(4), folder / "b.jpg")
    empty.index(folder)
    (folder / "b.jpg").unlink()
    hits = empty.search(f"{demo.scene(4)}#box=40,100,340,420")
    for _ in range(2):  # it may write over its own files
        (row,) = written = write_crops(hits, tmp_path / "new" / "crops")
    (box,) = (hit.matches[0].box for hit in hits if hit.path == row["path"])
    assert np.array_equal(Image.open(row["crop"]), upright.crop(box))
    assert written.notes == [f"No crop of {folder / 'b.jpg'}: its file is missing."]


def test_a_report_names_the_examples_the_filters_and_each_folder(demo, cli, tmp_path):
    examples = ["--like", demo.scene(1), "--unlike", demo.scene(2)]
    filters = ["--name", "<scene", "--no-mirror", "--except", demo.scene(9)]
    asked = ["search", demo.scene(0), "--db", demo.db, "--report", out := tmp_path / "hits.html"]
    cli(*asked, *examples, *filters)
    said = out.read_text()
    assert f"<b>Like</b> {demo.scene(1)}" in said
    assert f"<b>Unlike</b> {demo.scene(2)}" in said
    assert f"with mirror: no; except: {demo.scene(9)}; name: &lt;scene." in said
    cli(*asked)
    assert out.read_text().count(f"<small>{demo.pictures}</small>") == 10


def test_a_comparisons_report_shows_each_pair_side_by_side(folder, demo, cli, tmp_path):
    (card := tmp_path / "card").mkdir()
    Image.open(demo.scene(2)).crop((0, 0, 400, 480)).save(card / "<cut>.jpg")
    (card / "notes.txt").write_text("mine")
    cli("compare", card, folder, "--report", out := tmp_path / "pairs.html")
    (pair,) = out.read_text().split('class="contourdb pair"')[1:]
    assert (pair.count("<image"), "&lt;cut&gt;.jpg" in pair, ">2.jpg<" in pair) == (2, True, True)
    cli("compare", card, folder, "--missing", "--report", out)
    assert (out.read_text().count("<image"), ">notes.txt<" in out.read_text()) == (1, True)
