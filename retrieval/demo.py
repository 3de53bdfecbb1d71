"""A small, generated example collection: cluttered scenes, sketches and a snapshot."""

import colorsys
import io
import random
from pathlib import Path

import resvg_py
from PIL import Image

from index.errors import InputError

SCENES = 60
WIDTH, HEIGHT = 640, 480
MARKER = ".contourdb-demo"

# SVG outlines centred on the origin, each about 100 units across.
THINGS = {
    "swan": (
        "M-50-30L-38-39C-32-54-10-52-9-33C-8-18-25-6-23 6C-12-4 14-8 30 2C38 4 46 0 52-7C55 20 "
        "38 42 8 42H-16C-44 42-48 14-36-4C-28-16-20-24-22-31C-25-36-30-32-35-29Z"
    ),
    "mug": (
        "M-42-36H20V-24C58-30 58 28 20 22Q20 40 4 40H-26Q-42 40-42 24ZM20-13V11C42 14 42-17 20-13Z"
    ),
    "fish": (
        "M-52 0C-38-22-18-26-10-26L4-40L12-21Q24-15 31-6L53-24Q44 0 53 24L31 6C10 32-34 30-52 0Z"
    ),
    "key": "M-10-7H54V7H48V22H39V13H32V22H23V7H-10C-18 34-56 28-56 0S-18-34-10-7Z",
    "umbrella": (
        "M-50 0C-46-56 46-56 50 0Q37-10 26 0Q13-10 3-2V38C3 56-22 56-22 38H-16C-16 48-3 48-3 "
        "38V-2Q-13-10-26 0Q-37-10-50 0Z"
    ),
    "bottle": "M-7-58H7V-30C7-18 19-18 19 0V52Q19 58 13 58H-13Q-19 58-19 52V0C-19-18-7-18-7-30Z",
    "cat": (
        "M-34-50L-23-39H-11L0-50L3-27Q3-18-3-13C18-4 28 16 27 38C40 36 42 22 38 10L46 8C54 34 42 "
        "50 20 50H-32V40C-36 20-36 2-30-13Q-38-19-37-28Z"
    ),
    "pine": "M0-56L22-24H12L33 6H19L43 38H7V56H-7V38H-43L-19 6H-33L-12-24H-22Z",
}


def draw_demo(folder: Path) -> dict[str, list[str]]:
    """Write pictures/, drawings/ and snapshot.jpg. Returns the things that each scene shows."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()) and not (folder / MARKER).exists():
            raise InputError(f"{folder} already holds other files. Name a new folder for the demo.")
        (folder / MARKER).touch()
        shown = {}
        for number in range(SCENES):
            svg, shown[f"scene-{number:02}.jpg"] = scene(number)
            _save(svg, folder / "pictures" / f"scene-{number:02}.jpg")
        for thing in THINGS:
            _save(sketch(thing), folder / "drawings" / f"{thing}.png")
        _save(
            scene(7, "rotate(12 320 240) translate(-150 -130) scale(1.5)")[0],
            folder / "snapshot.jpg",
        )
    except OSError as error:
        raise InputError(f"Cannot write the demo in {folder}: {error.strerror}.") from error
    return shown


def render(svg: str) -> Image.Image:
    return Image.open(io.BytesIO(resvg_py.svg_to_bytes(svg, skip_system_fonts=True))).convert("RGB")


def _save(svg: str, path: Path) -> None:
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        render(svg).save(partial := path.with_name(f".{path.name}"), quality=90)
        partial.replace(path)


def sketch(thing: str) -> str:
    """The thing's outline, in other proportions than any scene has it."""
    return _svg(
        '<rect width="100%" height="100%" fill="#fbfaf6"/>'
        f'<path d="{THINGS[thing]}" transform="translate(320 245) skewX(-5) scale(3.6 3.2)" '
        'fill="none" stroke="#222" stroke-width="1.7" stroke-linejoin="round"/>'
    )


def scene(number: int, view: str = "") -> tuple[str, list[str]]:
    """SVG of a landscape with two things in a random size, tilt and mirroring; and their names."""
    painter = _Painter(number)
    parts = [painter.sky(), *map(painter.hill, range(4)), *(painter.clutter() for _ in range(46))]
    things = painter.sample(sorted(THINGS), 2)
    parts += [painter.thing(thing, side) for side, thing in enumerate(things)]
    return _svg(f'<g transform="{view}">{"".join(parts)}</g>'), things


class _Painter(random.Random):
    """SVG for the parts of one scene, in colours based on one random hue."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.hue = self.random()

    def colour(self, turn: float, light: float, saturation: float = 0.45) -> str:
        channels = colorsys.hls_to_rgb(
            (self.hue + turn + self.gauss(0, 0.02)) % 1, light, saturation
        )
        return "#" + bytes(round(255 * channel) for channel in channels).hex()

    def place(self) -> tuple[int, int]:
        return self.randrange(WIDTH), self.randrange(HEIGHT)

    def sky(self) -> str:
        return (
            f'<linearGradient id="sky" x2="0" y2="1"><stop stop-color="{self.colour(0, 0.74)}"/>'
            f'<stop offset=".6" stop-color="{self.colour(0.1, 0.92)}"/></linearGradient>'
            '<rect x="-50%" y="-50%" width="200%" height="200%" fill="url(#sky)"/>'
            f'<circle cx="{self.place()[0]}" cy="{self.randint(50, 130)}" '
            f'r="{self.randint(24, 48)}" fill="#fffbe9"/>'
        )

    def hill(self, layer: int) -> str:
        y = 170 + 75 * layer
        ridge = "".join(
            f"S{x - 60} {y + self.randint(-45, 45)} {x} {y + self.randint(-25, 25)}"
            for x in range(0, 961, 160)
        )
        paint = self.colour(0.04 * layer, 0.72 - 0.08 * layer, 0.3)
        return f'<path d="M-160 700V{y}{ridge}V700Z" fill="{paint}"/>'

    def clutter(self) -> str:
        (x, y), size = self.place(), self.randint(4, 15)
        y, paint = 230 + y // 2, self.colour(self.choice([0, 0.1, 0.45]), self.uniform(0.3, 0.85))
        bend = f"q{self.randint(-20, 20)} {-4 * size} {self.randint(-30, 30)} {-7 * size}"
        pen = f'stroke="{paint}" stroke-width="{self.randint(2, 5)}" stroke-linecap="round"'
        pebble = f'<ellipse cx="{x}" cy="{y}" rx="{1.5 * size}" ry="{size}" fill="{paint}"/>'
        return self.choice([f'<path d="M{x} {y}{bend}" fill="none" {pen}/>', pebble])

    def thing(self, name: str, side: int) -> str:
        zoom, x = self.uniform(1.1, 2.3), 165 + 310 * side + self.randint(-25, 25)
        pose = f"translate({x} {self.randint(180, 330)}) rotate({self.randint(-14, 14)}) "
        pose += f"scale({zoom * self.choice([-1, 1]) * self.uniform(0.9, 1.1):.2f} {zoom:.2f})"
        paint = self.colour(0.5, self.choice([0.2, 0.3, 0.97]), 0.55)
        return f'<path d="{THINGS[name]}" transform="{pose}" fill-rule="evenodd" fill="{paint}"/>'


def _svg(body: str) -> str:
    return f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT}">{body}</svg>'
