"""Made pictures: pages, forms and icons, and what people do to photos."""

import io
import random
import string
from collections.abc import Callable, Iterator
from functools import cache
from itertools import product
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageFont, ImageOps

Change = Callable[[Image.Image, random.Random], Image.Image]

PAGE = (1240, 1754)  # A4 at 150 dpi
CAMERA, PIECE = (4000, 3000), 500


@cache
def font(size: float) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(max(round(size), 8))


def _words(dice: random.Random, count: int) -> str:
    """From one small vocabulary, so that pages share words."""
    spellers = (random.Random(int(dice.paretovariate(0.5)) % 400) for _ in range(count))
    return " ".join(
        "".join(one.choices(string.ascii_lowercase, k=one.randint(2, 9))) for one in spellers
    )


def mosaic(pieces: Iterator[Path]) -> Image.Image:
    """12 megapixels of real detail."""
    photo = Image.new("RGB", CAMERA)
    for corner in product(*(range(0, side, PIECE) for side in CAMERA)):
        photo.paste(ImageOps.fit(Image.open(next(pieces)).convert("RGB"), (PIECE, PIECE)), corner)
    return photo


def text_page(dice: random.Random, size: int = 24, columns: int = 1) -> Image.Image:
    page = Image.new("RGB", PAGE, "white")
    draw, width = ImageDraw.Draw(page), 1040 // columns
    for left in range(100, 1100, width):
        for top in range(120, 1620, round(1.5 * size)):
            line = _words(dice, 30).split()
            while font(size).getlength(" ".join(line)) > width - 30:
                line.pop()
            draw.text((left, top), " ".join(line), "black", font(size))
    return page


def form(style: int, figures: list[int]) -> Image.Image:
    page, dice = Image.new("RGB", PAGE, "white"), random.Random(style)
    draw, size, step = ImageDraw.Draw(page), dice.randint(18, 28), dice.randint(50, 110)
    left, top = dice.randint(60, 200), dice.randint(250, 600)
    draw.regular_polygon((left + 60, 140, 60), dice.randint(3, 8), fill=_colour(dice))
    draw.text((left + 150, 110), _words(dice, 3).title(), _colour(dice), font(56))
    for row, figure in enumerate(figures):
        draw.rectangle((left, top + step * row, 1140, top + step * (row + 1)), outline="grey")
        draw.text((left + 20, top + step * row + 14), _words(dice, 4), "black", font(size))
        draw.text((980, top + step * row + 14), f"{figure / 100:.2f}", "black", font(size))
    return page


def icon(dice: random.Random, letter: str) -> Image.Image:
    image = Image.new("RGB", (512, 512), "white")
    draw = ImageDraw.Draw(image)
    draw.rounded_rectangle((24, 24, 488, 488), 100, _colour(dice))
    draw.text((256, 256), letter, "white", font(330), "mm")
    return image


def surrounded(image: Image.Image, style: int, size: tuple[int, int]) -> Image.Image:
    """In the frame of a style, or if that is even, in its rings."""
    dice, image = random.Random(style), ImageOps.fit(image.convert("RGB"), size)
    for _ in range(dice.randint(2, 5)):
        image = ImageOps.expand(image, dice.randint(4, 30), dice.choice([_colour(dice), "ivory"]))
    if not style % 2:
        draw = ImageDraw.Draw(image := ImageOps.fit(image, (400, 400)))
        for radius in (300, *sorted(dice.sample(range(130, 200, 12), 3), reverse=True)):
            wide = radius == 300
            draw.circle((200, 200), radius, None, "white" if wide else "black", 175 if wide else 6)
    return ImageOps.expand(image, dice.randint(5, 50), "white")


def marked_page(mark: Image.Image, dice: random.Random) -> Image.Image:
    page = text_page(dice, dice.choice([24, 40]))
    mark = ImageOps.contain(mark, (side := dice.randint(260, 600), side))
    page.paste(mark, (dice.randrange(PAGE[0] - side), dice.randrange(PAGE[1] - side)))
    return page


def _colour(dice: random.Random) -> tuple[int, int, int]:
    return dice.randrange(200), dice.randrange(200), dice.randrange(200)


def encoded(image: Image.Image, kind: str, **options: object) -> bytes:
    image.save(content := io.BytesIO(), kind, **options)
    return content.getvalue()


def scaled(image: Image.Image, zoom: float, method: Image.Resampling | None = None) -> Image.Image:
    return image.resize((round(image.width * zoom), round(image.height * zoom)), method)


def _drawn_on(
    image: Image.Image, paint: Callable[[ImageDraw.ImageDraw, int, int], object]
) -> Image.Image:
    paint(ImageDraw.Draw(copy := image.copy(), "RGBA"), *image.size)
    return copy


def credit_bar(image: Image.Image, _: random.Random) -> Image.Image:
    def paint(draw: ImageDraw.ImageDraw, width: int, height: int) -> None:
        draw.rectangle((0, height - width / 14, width, height), "black")
        text = "Harbour Picture Library | archive.example | all rights reserved"
        draw.text((width / 40, height - width / 28), text, "white", font(width / 32), "lm")

    return _drawn_on(image, paint)


def time_strip(image: Image.Image, dice: random.Random) -> Image.Image:
    def paint(draw: ImageDraw.ImageDraw, width: int, height: int) -> None:
        draw.rectangle((0, 0, width, width / 16), "black")
        day, hour, minute = (dice.randint(10, most) for most in (28, 23, 59))
        text = f"CAM 02   2024-03-{day}  {hour}:{minute}   REC   21 C"
        draw.text((width / 50, width / 32), text, "white", font(width / 22), "lm")

    return _drawn_on(image, paint)


def _mark(draw: ImageDraw.ImageDraw, x: float, y: float, size: float, opacity: int) -> None:
    ink = (255, 255, 255, opacity)
    draw.regular_polygon((x, y, size), 6, outline=ink, width=max(round(size / 6), 1))
    draw.text((x, y), "H", ink, font(1.2 * size), "mm")
    draw.text((x + 1.3 * size, y), "Harbour Stock", ink, font(size), "lm", stroke_width=1)


def corner_mark(image: Image.Image, dice: random.Random) -> Image.Image:
    """In either lower corner, at a size that follows the picture's width."""
    size, side = image.width / 24, dice.choice([0.07, 0.62])
    return _drawn_on(image, lambda draw, w, h: _mark(draw, side * w, h - 1.6 * size, size, 235))


def middle_mark(image: Image.Image, _: random.Random) -> Image.Image:
    return _drawn_on(image, lambda draw, w, h: _mark(draw, 0.22 * w, h / 2, w / 12, 200))


def tiled_mark(image: Image.Image, _: random.Random) -> Image.Image:
    def paint(draw: ImageDraw.ImageDraw, width: int, height: int) -> None:
        for row in range(4):
            for column in range(3):
                x = (column + 0.5 * (row % 2)) * width / 2.6
                _mark(draw, x, (row + 0.5) * height / 4, width / 30, 170)

    return _drawn_on(image, paint)


def patterned_frame(image: Image.Image, _: random.Random) -> Image.Image:
    border, dice = image.width // 12, random.Random(0)
    framed = Image.new("RGB", (image.width + 2 * border, image.height + 2 * border), "#c9a23c")
    draw = ImageDraw.Draw(framed)
    for _ornament in range(700):
        place = dice.random() * framed.width, dice.random() * framed.height, border / 3
        draw.regular_polygon(place, dice.randint(3, 5), dice.random() * 90, _colour(dice))
    framed.paste(image, (border, border))
    return framed


def caption(image: Image.Image, dice: random.Random) -> Image.Image:
    def paint(draw: ImageDraw.ImageDraw, width: int, height: int) -> None:
        lines = {0.08: f"WHEN YOU {_words(dice, 2).upper()}", 0.92: _words(dice, 3).upper()}
        for place, text in lines.items():
            draw.text(
                (width / 2, place * height),
                text,
                "white",
                font(width / 14),
                "mm",
                stroke_width=2,
                stroke_fill="black",
            )

    return _drawn_on(image, paint)


OVERLAYS: dict[str, Change] = {
    "Credit bar": credit_bar,
    "Time strip": time_strip,
    "Corner mark": corner_mark,
    "Middle mark": middle_mark,
    "Tiled mark": tiled_mark,
    "Frame": patterned_frame,
    "Caption": caption,
}


def _cropped(image: Image.Image, dice: random.Random) -> Image.Image:
    width, height = (round(side * dice.uniform(0.55, 0.9)) for side in image.size)
    x, y = dice.randint(0, image.width - width), dice.randint(0, image.height - height)
    return image.crop((x, y, x + width, y + height))


def _recoloured(image: Image.Image, dice: random.Random) -> Image.Image:
    gamma, warmth = dice.choice([0.7, 1.35]), dice.uniform(0.85, 0.95)
    curve = 255 * np.linspace(0, 1, 256) ** gamma
    return image.point(np.concatenate([curve, curve, warmth * curve]).astype(int).tolist())


def _detailed_place(
    image: Image.Image, dice: random.Random, side: int
) -> tuple[int, int, int, int]:
    """A square in which there is something to lose."""
    corners = [
        (dice.randint(0, image.width - side), dice.randint(0, image.height - side))
        for _ in range(30)
    ]
    boxes = [(x, y, x + side, y + side) for x, y in corners]
    return max(boxes, key=lambda box: np.asarray(image.crop(box).convert("L")).std())


def _retouched(image: Image.Image, dice: random.Random) -> Image.Image:
    """A detail of 10 to 16 pixels is turned over."""
    box, copy = _detailed_place(image, dice, dice.randint(10, 16)), image.copy()
    copy.paste(image.crop(box).rotate(180), box)
    return copy


def _redacted(image: Image.Image, dice: random.Random) -> Image.Image:
    box, copy = _detailed_place(image, dice, 32), image.copy()
    copy.paste(image.filter(ImageFilter.GaussianBlur(4)).crop(box), box)
    return copy


def next_shot(image: Image.Image, dice: random.Random) -> Image.Image:
    """The hand has moved by a few pixels, and the sensor's noise is new."""
    shift = dice.choice([-1, 1]) * dice.uniform(1, 5), dice.uniform(-4, 4)
    wider = Image.fromarray(np.pad(np.asarray(image), ((12, 12), (12, 12), (0, 0)), "reflect"))
    moved = wider.rotate(dice.uniform(-0.6, 0.6), Image.Resampling.BICUBIC, translate=shift)
    pixels = np.asarray(moved)[12:-12, 12:-12]
    noise = np.random.default_rng(dice.getrandbits(32)).normal(0, 2, pixels.shape)
    return Image.fromarray((pixels + noise).clip(0, 255).astype(np.uint8))


EDITS: dict[str, Change] = {
    "Mirrored": lambda image, _: ImageOps.mirror(image),
    "Turned": lambda image, dice: image.rotate(dice.choice([90, 180, 270]), expand=True),
    "Straightened": lambda image, dice: ImageOps.crop(
        image.rotate(dice.uniform(2, 5), Image.Resampling.BICUBIC), image.width // 16
    ),
    "Cropped": _cropped,
    "Stretched": lambda image, dice: image.resize(
        (round(image.width * dice.choice([0.7, 1.3])), image.height)
    ),
    "Grey": lambda image, _: image.convert("L"),
    "Recoloured": _recoloured,
    "Bordered": lambda image, dice: ImageOps.expand(
        image, image.width // 12, dice.choice(["white", "black"])
    ),
    "Captioned": caption,
}
NEAR_MISSES: dict[str, Change] = {
    "Changed detail": _retouched,
    "Redacted detail": _redacted,
    "Blurred": lambda image, dice: image.filter(ImageFilter.GaussianBlur(dice.uniform(1, 2))),
    "Sharpened": lambda image, dice: image.filter(
        ImageFilter.UnsharpMask(2, dice.randint(60, 150), 0)
    ),
    "Brighter": lambda image, _: ImageEnhance.Brightness(image).enhance(1.06),
    "Next shot": next_shot,
}
_METHODS = [
    Image.Resampling.LANCZOS,
    Image.Resampling.BICUBIC,
    Image.Resampling.BILINEAR,
    Image.Resampling.BOX,
]
COPIES: dict[str, Callable[[Image.Image, random.Random], bytes]] = {
    "Recompressed": lambda image, dice: encoded(image, "JPEG", quality=dice.randint(30, 85)),
    "Smaller JPEG": lambda image, dice: encoded(
        scaled(image, dice.uniform(0.3, 0.9), dice.choice(_METHODS)),
        "JPEG",
        quality=dice.randint(60, 92),
    ),
    "Smaller PNG": lambda image, dice: encoded(
        scaled(image, dice.uniform(0.3, 0.9), dice.choice(_METHODS)), "PNG"
    ),
    "WebP": lambda image, dice: encoded(image, "WEBP", quality=dice.randint(60, 90)),
    "AVIF": lambda image, dice: encoded(image, "AVIF", quality=dice.randint(55, 85), speed=9),
    "JPEG XL": lambda image, dice: bytes(
        imagecodecs.jpegxl_encode(np.asarray(image), distance=dice.uniform(0.8, 3))
    ),
    "Lossless": lambda image, dice: encoded(image, dice.choice(["PNG", "TIFF", "BMP"])),
}
