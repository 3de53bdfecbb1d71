"""Draw a query and its boxed hits on one sheet. This makes the README's picture:

contourdb demo
python examples/contact_sheet.py contourdb-demo/collection contourdb-demo/drawings/swan.png OUT.jpg
"""

import sys

from PIL import Image, ImageDraw, ImageOps

from retrieval import Collection, Hit

CELL, GAP, COLUMNS, ROWS = (360, 270), 8, 4, 2


def marked(hit: Hit) -> Image.Image:
    picture = ImageOps.exif_transpose(Image.open(hit.path)).convert("RGB")
    draw, pen = ImageDraw.Draw(picture), max(picture.size) // 130 + 1
    for colour, width in (("white", 2 * pen), ("#ff2d87", pen)):
        for contour in hit.matches[0].contours:
            draw.line(contour, colour, width)
    draw.rounded_rectangle(hit.matches[0].box, 2 * pen, outline="#00b863", width=pen)
    return picture


database, query, target = sys.argv[1:]
with Collection(database, create=False) as collection:
    hits = collection.search(query, top=COLUMNS * ROWS - 1, confident=True)
sheet = Image.new("RGB", (COLUMNS * (CELL[0] + GAP) - GAP, ROWS * (CELL[1] + GAP) - GAP), "white")
for i, picture in enumerate([Image.open(query).convert("RGB"), *map(marked, hits)]):
    cell = ImageOps.pad(picture, CELL, Image.Resampling.LANCZOS, "white")
    sheet.paste(cell, (i % COLUMNS * (CELL[0] + GAP), i // COLUMNS * (CELL[1] + GAP)))
sheet.save(target, quality=88)
