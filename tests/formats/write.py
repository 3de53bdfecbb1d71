"""Write the tiny collection that stands for a released format, and the hits that it gives.

    PYTHONPATH=A_CHECKOUT_OF_THE_RELEASE python tests/formats/write.py

It draws the pictures into /pictures, so that no path of the machine is stored, and removes them.
"""

import json
import shutil
import tempfile
from pathlib import Path

from PIL import ExifTags, Image

from retrieval import Collection
from retrieval.demo import render, scene, sketch

PICTURES = Path("/pictures")


def draw(folder):
    folder.mkdir()
    view = "rotate(12 320 240) translate(-150 -130) scale(1.5)"
    (exif := Image.Exif())[ExifTags.Base.DateTime] = "2019:07:04 10:00:00"
    render(scene(7)[0]).save(folder / "lake.jpg", quality=90, exif=exif)
    Image.open(folder / "lake.jpg").reduce(2).save(folder / "lake-small.jpg", quality=90)
    render(scene(7, view)[0]).resize((800, 600)).save(folder / "lake-view.jpg", quality=90)
    first, second = (render(scene(number)[0]) for number in (1, 2))
    first.save(folder / "book.tif", save_all=True, append_images=[second])
    (folder / "bad.jpg").write_text("not a picture")


def queries():
    return {"page": render(scene(2)[0]), "frame": render(scene(3)[0]), "key": render(sketch("key"))}


def hits(collection, top=3):
    return {
        name: [
            [hit.path, hit.page, hit.score, hit.matches and list(hit.matches[0].box)]
            for hit in collection.search(query, top)
        ]
        for name, query in queries().items()
    }


def contents(collection):
    tables = ("pictures", "regions", "links")
    counts = {table: collection.sql(f"SELECT count(*) n FROM {table}")[0]["n"] for table in tables}
    listed = [[row["id"], row["path"], row["page"]] for row in collection.list()]
    dates = [row["taken"] for row in collection.list() if row["taken"]]
    stored = {name: collection.info()[name] for name in ("embeddings", "tiles")}
    return counts | stored | {"listed": listed, "dates": dates}


def main():
    draw(PICTURES)
    try:
        with tempfile.TemporaryDirectory() as scratch:
            for model in (None, "dinov2-small"):
                with Collection(Path(scratch) / str(model)) as collection:
                    collection.index(PICTURES, model=model, detail=True)
                    collection.add(render(scene(3)[0]), "camera/1")
                    collection.groups()
                    if not model:
                        expected = {"without the model": hits(collection)}
                        continue
                    expected |= {
                        "with the model": hits(collection),
                        "contents": contents(collection),
                    }
                    target = Path(__file__).with_name(str(collection.info()["format"]))
            shutil.copytree(
                collection.path, target / "collection", ignore=lambda *_: ["writer.lock"]
            )
            (target / "expected.json").write_text(json.dumps(expected) + "\n")
    finally:
        shutil.rmtree(PICTURES)


if __name__ == "__main__":
    main()
