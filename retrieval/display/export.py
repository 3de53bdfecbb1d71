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
from retrieval.display.svg import LARGE_ZOOM, SIGNATURE, data_url, graph_svg, large_jpeg, pixels_url
from retrieval.display.terminal import say

if TYPE_CHECKING:
    import networkx as nx

PICTURE_TYPES = (".png", ".svg")
GRAPH_TYPES = (".graphml", ".json", *PICTURE_TYPES)
REPORT_TYPES = (".html", ".htm")
PNG_SIDE = 1400
MARK = SIGNATURE.encode()


def check_target(path: Path, types: tuple[str, ...], mark: bytes = MARK) -> None:
    """Refuse a file that should not or cannot be written, before any work is done for it.

    Those that we made have `mark` near their start.
    """
    if path.suffix.lower() not in types:
        raise InputError(f"Cannot write {path}: its name must end in {' or '.join(types)}.")
    try:
        if not path.parent.is_dir():
            raise InputError(f"Cannot write {path}: its folder does not exist.")
        if path.is_file():
            with path.open("rb") as file:
                head = file.read(HEAD_BYTES)
            if head and mark not in head:
                raise InputError(
                    f"{path} exists, and contourdb did not make it. Choose another name."
                )
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error


def write_file(path: Path, types: tuple[str, ...], content: bytes, mark: bytes = MARK) -> None:
    check_target(path, types, mark)
    try:
        path.write_bytes(content)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error


def write_report(path: Path, html: str) -> None:
    write_file(path, REPORT_TYPES, html.encode())
    say(f"Wrote {path}.")


def write_picture(path: Path, svg: str) -> None:
    """As SVG or PNG, by the name."""
    write_file(path, PICTURE_TYPES, _png(svg) if path.suffix.lower() == ".png" else svg.encode())


def write_graph(path: Path, image: str | StoredPicture) -> None:
    """A picture's graph, fresh or as stored, as GraphML, node-link JSON or a drawing."""
    check_target(path, GRAPH_TYPES)
    drawn = path.suffix.lower() in PICTURE_TYPES
    if isinstance(image, str):
        picture = read_named(image)
        graph, size = extract(picture.rgb), picture.size
        url = pixels_url(read_named(image, LARGE_ZOOM).rgb) if drawn else None
    else:
        graph, size = image.graph(), image.size
        url = data_url(large_jpeg(image)) if drawn else None
    if drawn:
        write_picture(path, graph_svg(graph, size, url))
        return
    from retrieval.display.picture_graph import as_network

    write_file(path, GRAPH_TYPES, graph_file(as_network(graph, size), path))


def graph_file(network: "nx.Graph[str]", path: Path) -> bytes:
    """As node-link JSON or GraphML, by the name."""
    import networkx as nx

    if path.suffix.lower() == ".json":
        return json.dumps(
            {"comment": SIGNATURE} | nx.node_link_data(network, edges="edges")
        ).encode()
    nx.write_graphml(network, content := io.BytesIO())
    return content.getvalue().replace(b"<graphml", f"<!--{SIGNATURE}-->\n<graphml".encode(), 1)


def _png(svg: str) -> bytes:
    import resvg_py

    drawn = resvg_py.svg_to_bytes(
        svg, width=PNG_SIDE, height=PNG_SIDE, background="#fff", skip_system_fonts=True
    )
    marks, content = PngImagePlugin.PngInfo(), io.BytesIO()
    marks.add_text("Software", SIGNATURE)
    Image.open(io.BytesIO(drawn)).convert("RGB").save(
        content, "PNG", pnginfo=marks, compress_level=3
    )
    return content.getvalue()
