"""Writing pictures, graphs and reports to files, and never over one of the user's own."""

import io
import json
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image, PngImagePlugin

from graphs.extract import extract
from index.decoding.formats import HEAD_BYTES
from index.decoding.reading import read_named
from index.errors import InputError
from index.store.store import StoredPicture
from retrieval.display.svg import (
    CREATOR_TAG,
    LARGE_ZOOM,
    data_url,
    graph_svg,
    large_jpeg,
    pixels_url,
)
from retrieval.display.terminal import say
from retrieval.parts import page_of

if TYPE_CHECKING:
    import networkx as nx

PICTURE_TYPES = (".png", ".svg")
GRAPH_TYPES = (".graphml", ".json", *PICTURE_TYPES)
REPORT_TYPES = (".html", ".htm")
PNG_SIDE = 1400
CREATOR_TAG_BYTES = CREATOR_TAG.encode()


def check_target(path: Path, types: tuple[str, ...], tag: bytes = CREATOR_TAG_BYTES) -> None:
    """Refuse a file that should not or cannot be written, before any work is done for it.

    An existing file is overwritten only if contourdb made it, which `tag` near its start shows.
    """
    if path.suffix.lower() not in types:
        raise InputError(f"Cannot write {path}: its name must end in {' or '.join(types)}.")
    try:
        if not path.parent.is_dir():
            raise InputError(f"Cannot write {path}: its folder does not exist.")
        if path.is_file():
            with path.open("rb") as file:
                head = file.read(HEAD_BYTES)
            if head and tag not in head:
                raise InputError(
                    f"{path} exists, and contourdb did not make it. Choose another name."
                )
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error


def write_file(
    path: Path, types: tuple[str, ...], content: bytes, tag: bytes = CREATOR_TAG_BYTES
) -> None:
    check_target(path, types, tag)
    try:
        path.write_bytes(content)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error


def write_report(path: Path, html: str) -> None:
    write_file(path, REPORT_TYPES, html.encode())
    say(f"Wrote {path}.")


def write_picture(path: Path, svg: str) -> None:
    """Write an SVG drawing as SVG or PNG, according to the path's suffix."""
    write_file(path, PICTURE_TYPES, _png(svg) if path.suffix.lower() == ".png" else svg.encode())


def write_graph(path: Path, image: str | StoredPicture) -> None:
    """Write a picture's graph, extracted or stored, as GraphML, node-link JSON or a drawing."""
    check_target(path, GRAPH_TYPES)
    drawn = path.suffix.lower() in PICTURE_TYPES
    if isinstance(image, str):
        part = page_of(image)
        picture = read_named(part.whole, page=part.page)
        graph, size = extract(picture.rgb), picture.size
        url = pixels_url(read_named(part.whole, LARGE_ZOOM, part.page).rgb) if drawn else None
    else:
        graph, size = image.graph(), image.size
        url = data_url(large_jpeg(image)) if drawn else None
    if drawn:
        write_picture(path, graph_svg(graph, size, url))
        return
    from retrieval.display.picture_graph import as_network

    write_file(path, GRAPH_TYPES, graph_file(as_network(graph, size), path))


def graph_file(network: nx.Graph[str], path: Path) -> bytes:
    """The graph encoded as node-link JSON or GraphML, according to the path's suffix."""
    import networkx as nx

    if path.suffix.lower() == ".json":
        return json.dumps(
            {"comment": CREATOR_TAG} | nx.node_link_data(network, edges="edges")
        ).encode()
    nx.write_graphml(network, content := io.BytesIO())
    return content.getvalue().replace(b"<graphml", f"<!--{CREATOR_TAG}-->\n<graphml".encode(), 1)


def _png(svg: str) -> bytes:
    import resvg_py

    drawn = resvg_py.svg_to_bytes(
        svg, width=PNG_SIDE, height=PNG_SIDE, background="#fff", skip_system_fonts=True
    )
    return png_file(Image.open(io.BytesIO(drawn)).convert("RGB"))


def png_file(image: Image.Image) -> bytes:
    metadata, content = PngImagePlugin.PngInfo(), io.BytesIO()
    metadata.add_text("Software", CREATOR_TAG)
    image.save(content, "PNG", pnginfo=metadata, compress_level=3)
    return content.getvalue()
