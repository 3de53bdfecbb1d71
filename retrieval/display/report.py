"""Hits and groups as self-contained HTML: a report file, or a notebook's output."""

import os
from collections.abc import Iterable
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

from index.decoding.reading import display_name
from index.parallel import threads
from index.store.store import Store, StoredPicture
from retrieval.display.groups import HEADINGS, group_rows, readable, summary
from retrieval.display.svg import (
    CREATOR_TAG,
    data_url,
    hit_svg,
    hit_url,
    pair_svg,
    part_svg,
    picture_svg,
    query_svg,
)
from retrieval.display.terminal import printable, remarks, short_time, spans_text
from retrieval.motifs.listing import Motif, Motifs
from retrieval.query import Query
from retrieval.readings import Example
from retrieval.results import Hit, Results
from retrieval.scope import Listing
from retrieval.values import counted

if TYPE_CHECKING:
    from retrieval.links.groups import Group, Groups

MOST_FINDS = 40  # of one motif
# Reports get shared, so they never show where a picture was taken.
_FACTS = ("note", "pixels", "size", "taken", "modified")
_STYLE = """<style>
.contourdb{font:14px/1.4 system-ui,sans-serif;margin-bottom:32px}
.contourdb h2{font-size:17px;margin:0;overflow-wrap:anywhere}
.contourdb p{margin:2px 0 14px;opacity:.75}
.contourdb .grid{display:grid;grid-template-columns:repeat(auto-fill,minmax(220px,1fr));gap:16px}
.contourdb .row{display:flex;gap:12px;overflow-x:auto}
.contourdb .row figure{flex:0 0 170px}
.contourdb .row figure>svg{aspect-ratio:4/3}
.contourdb figure{margin:0;max-width:960px}
.contourdb figure>svg{display:block;width:100%;border-radius:8px;background:#8882}
.contourdb .grid figure>svg{aspect-ratio:4/3}
.contourdb figcaption{margin-top:6px;overflow-wrap:anywhere}
.contourdb.pair .grid{grid-template-columns:1fr 1fr;max-width:720px}
.contourdb a{color:inherit}
</style>"""


def hit_html(hit: Hit) -> str:
    figure = _figure(pair_svg(hit, hit_url(hit, large=True)), _caption(hit))
    return f'{_STYLE}<div class="contourdb">{figure}</div>'


def results_html(results: Results) -> str:
    return _STYLE + _section(results)


def report_html(searches: Iterable[Results]) -> str:
    return _document("search", map(_section, searches))


def groups_html(groups: Groups) -> str:
    said = f'<section class="contourdb"><p>{summary(groups)}</p></section>'
    return _document("groups", [said, *(_group(*numbered) for numbered in enumerate(groups, 1))])


def motifs_html(motifs: Motifs, heading: str, store: Store) -> str:
    """Each motif's finds in a row."""

    def figure(find: dict[str, Any]) -> str:
        stored, page = store.named(find["path"], find["page"]), find["page"]
        caption = _name(find["path"]) + (f"<br>page {page}" if page else "")
        return _figure(part_svg(stored, tuple(find["box"])) if stored else "", caption)

    def section(motif: Motif) -> str:
        shown = motif.finds[:MOST_FINDS]
        rest = f" The best {len(shown)} finds are shown." if motif.finds[MOST_FINDS:] else ""
        return (
            f'<section class="contourdb"><h2>Motif {motif.number}</h2>'
            f"<p>In {counted(motif.spread, 'picture')}.{rest}</p>"
            f'<div class="row">{"".join(pool.map(figure, shown))}</div></section>'
        )

    with threads() as pool:
        return _document("motifs", [_heading(heading, []), *map(section, motifs)])


def pairs_html(heading: str, rows: Listing, store: Store) -> str:
    """The rows of `compare`, each pair side by side."""

    def side(row: dict[str, Any], end: str) -> str:
        page, shown = row[f"{end}_page"], f"{row[f'{end}_shown']:.0%} of it is in the other"
        where = f"page {page}" if page else spans_text(row[f"{end}_spans"])
        facts = f"{where} · {shown}" if where else shown
        return _figure(_thumbnail(store.named(row[end], page)), f"{_name(row[end])}<br>{facts}")

    pairs = (
        f'<section class="contourdb pair"><h2>{number}. {HEADINGS[row["kind"]]}</h2>'
        f'<p>Score {row["score"]:.3f}</p><div class="grid">{side(row, "a")}{side(row, "b")}</div>'
        "</section>"
        for number, row in enumerate(rows, 1)
    )
    return _document("compare", [_heading(heading, rows.notes), *pairs])


def missing_html(heading: str, rows: Listing, store: Store) -> str:
    """The rows of `compare --missing`. A file that is no picture has only its caption."""
    figures = (
        _figure(
            _thumbnail(store.named(row["path"], None)),
            f"{_name(row['path'])}<br>{_text(', '.join([row['reason'], *row['unique']]))}",
        )
        for row in rows
    )
    grid = f'<section class="contourdb"><div class="grid">{"".join(figures)}</div></section>'
    return _document("compare", [_heading(heading, rows.notes), grid])


def _thumbnail(stored: StoredPicture | None) -> str:
    return picture_svg(stored.size, data_url(stored.thumbnail())) if stored else ""


def _heading(title: str, notes: list[str]) -> str:
    said = _text(" ".join(notes))
    return f'<section class="contourdb"><h2>{_text(title)}</h2><p>{said}</p></section>'


def _document(title: str, sections: Iterable[str]) -> str:
    return (
        f'<!doctype html><!--{CREATOR_TAG}--><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width,initial-scale=1">'
        f'<meta name="color-scheme" content="light dark"><title>contourdb {title}</title>'
        f'{_STYLE}<body style="max-width:1280px;margin:32px auto;padding:0 20px">'
        f"{''.join(sections)}</body></html>"
    )


def _group(number: int, group: Group) -> str:
    figures = []
    for row, held in zip(map(readable, group_rows([group], False)), group.held, strict=True):
        named = (
            f"{name} {row[name]}" if name in ("taken", "modified") else row[name]
            for name in _FACTS
            if row[name] != "-"
        )
        facts = " · ".join(named)
        caption = f"{_name(row['path'])}<br>{facts}"
        if row["only it has"]:
            caption += f"<br>Only it has {_text(row['only it has'])}."
        figures.append(_figure(_thumbnail(StoredPicture(group.store, held)), caption))
    return (
        f'<section class="contourdb"><h2>{number}. {HEADINGS[group.kind]}</h2>'
        f"<p>{counted(len(figures), 'picture')}</p>"
        f'<div class="grid">{"".join(figures)}</div></section>'
    )


def _section(results: Results) -> str:
    query, verified = results.prepared, sum(hit.confident for hit in results)
    summary = f"{verified} of {len(results)} verified." if verified else "No verified match."
    kind = {"shape": "a drawing", "scene": "a photo", "words": "words"}[results.mode]
    figures = [
        _figure(query_svg(one), f"<b>{_role(one, query)}</b> {_text(display_name(one.label))}")
        for one in query.examples
    ] or [_figure(query_svg(query.label), "<b>Query</b>")]
    figures += [_figure(hit_svg(hit, hit_url(hit)), _caption(hit)) for hit in results]
    asked = "; ".join(query.options.described())
    return (
        f'<section class="contourdb"><h2>{_text(display_name(results.query))}</h2>'
        f"<p>Searched as {kind}{_text(f', with {asked}' if asked else '')}. {summary} "
        f"{_text(' '.join(results.notes))}</p>"
        f'<div class="grid">{"".join(figures)}</div></section>'
    )


def _role(example: Example, query: Query) -> str:
    return "Unlike" if example.against else "Query" if example.label == query.label else "Like"


def _caption(hit: Hit) -> str:
    facts = " · ".join(filter(None, [remarks(hit), spans_text(hit.spans), short_time(hit.taken)]))
    stars = "★" * (hit.rating or 0)
    written = filter(None, [stars, hit.title, hit.caption, ", ".join(hit.keywords)])
    lines = [f"{hit.score:.3f} {facts}", *(" ".join(text.split()) for text in written)]
    return "<br>".join([f"<b>{hit.rank}.</b> {_name(hit.path)}", *map(_text, lines)])


def _name(path: str) -> str:
    """A file's name as a link, and its folder, so that a printed report can cite it."""
    if not os.path.isabs(path):
        return _text(path)
    address, (folder, name) = escape(Path(path).as_uri()), os.path.split(path)
    return f'<a href="{address}">{_text(name)}</a><br><small>{_text(folder)}</small>'


def _figure(svg: str, caption: str) -> str:
    return f"<figure>{svg}<figcaption>{caption}</figcaption></figure>"


def _text(text: str) -> str:
    return escape(printable(text))
