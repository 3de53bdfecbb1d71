"""The ways in which a query is read. A search gathers evidence for each, and combines it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ClassVar, Literal

from graphs.arrays import Bytes, Floats
from graphs.scene import SceneGraph
from graphs.sketch.outline import Outline
from graphs.sketch.redrawing import redrawn
from graphs.sketch.strokes import find_strokes
from graphs.working import to_original
from index.decoding.pixels import Picture

Embed = Callable[[Bytes], Floats]
ReadAs = Literal["scene", "shape", "words"]


@dataclass(frozen=True, kw_only=True, eq=False)
class Reading:
    mode: ClassVar[ReadAs]
    is_condition: ClassVar[bool] = False  # every hit must meet it; of examples, any one will do
    proves: ClassVar[bool] = False  # what it verifies outranks whatever other readings find
    follows_conditions: ClassVar[bool] = False  # it is tried only on the pictures that they choose

    against: bool = False  # it shows what is not wanted

    @property
    def embedded(self) -> Callable[[Embed], Floats] | None:
        """How a learned model sees it. None where a model has no say."""
        return None


@dataclass(frozen=True, eq=False)
class Words(Reading):
    mode = "words"
    is_condition = True

    text: str


@dataclass(frozen=True, eq=False)
class Example(Reading):
    """A picture of what is looked for."""

    picture: Picture
    label: str = field(default="", kw_only=True)  # its name as given, or what kind of thing it was
    file: bytes | None = field(default=None, kw_only=True)  # its real path, or its key

    @property
    def outward(self) -> Floats:
        """(3, 3): from its working pixels to those of its original."""
        return outward(self.picture)


@dataclass(frozen=True, eq=False)
class Photo(Example):
    mode = "scene"
    proves = True

    boxed: bool = False  # it is a part of a photo
    graph: SceneGraph | None = None  # stands in for the pixels of a picture that has no file
    embedding: Floats | None = None  # ... and so does this, where it was stored
    fallback: bool = False  # the same pixels are read as a drawing first
    by_graph: bool = False  # a model has no say

    @property
    def embedded(self) -> Callable[[Embed], Floats] | None:
        return None if self.fallback or self.by_graph else self._embedded

    def _embedded(self, embed: Embed) -> Floats:
        return embed(self.picture.rgb) if self.embedding is None else self.embedding


@dataclass(frozen=True, eq=False)
class Footage(Example):
    """A whole video. Its `picture` is the first of its frames."""

    mode = "scene"

    frames: list[Picture]


class Copy(Photo):
    """A clear drawing as a photo, which finds only the pictures that hold that very drawing."""


@dataclass(frozen=True, eq=False)
class Drawing(Example):
    mode = "shape"
    follows_conditions = True

    outline: Outline
    sheet: Floats  # (4,): the box of what it was drawn on, in its working pixels
    inked: bool = False  # its pixels are plain ink, with finer strokes than the outline keeps
    unclear: bool = False  # it may well be a photo

    @property
    def embedded(self) -> Callable[[Embed], Floats] | None:
        return self._embedded

    def _embedded(self, embed: Embed) -> Floats:
        """The mean of it as it is, and in a standard pen."""
        strokes = find_strokes(self.picture.rgb) if self.inked else []
        return (embed(self.picture.rgb) + embed(redrawn(strokes or self.outline.strokes))) / 2


class PaperRegions(Photo):
    """A picture as the regions paper reads it."""

    embedded = None


class PaperContours(Drawing):
    """A drawing as the contour paper reads it."""

    embedded = None


def outward(picture: Picture) -> Floats:
    return to_original(picture.box, picture.rgb.shape[1::-1])
