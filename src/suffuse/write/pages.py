"""The parts of a self-contained HTML page. Every function escapes the text that it is given."""

import base64
import html
import io
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, NewType

from suffuse.errors import import_extra, printable
from suffuse.read.files import PathLike
from suffuse.write.charts import Drawer, page
from suffuse.write.files import replacing

Markup = NewType("Markup", str)
_LONGEST_CELL = 300  # characters; more would push the table off the page
_SVG_DPI = 72  # SVG measures in points.
_HEAD = """<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2430; background: #fff; max-width: 68rem; margin: auto;
  padding: 1rem 1.5rem 3rem; }
h2 { margin-top: 2rem; border-bottom: 1px solid #d8dde4; font-size: 1.2rem; }
p, td { overflow-wrap: anywhere; }
table { margin-bottom: 1.5rem; border-collapse: collapse; }
th, td { text-align: left; vertical-align: top; padding: .2rem 1.5rem .2rem 0; border-bottom: 1px solid #eef1f4; }
td { min-width: 6rem; unicode-bidi: isolate; }
.scroll { overflow-x: auto; }
.figures { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(26rem, 100%), 1fr)); gap: 1.5rem; }
figure { margin: 0; }
img { width: 100%; }
figcaption { color: #56606e; font-size: .88rem; }
.card { display: flex; flex-wrap: wrap; gap: 1rem; align-items: center; border-bottom: 1px solid #eef1f4;
  break-inside: avoid; }
.card > div { flex: 1 1 22rem; overflow-wrap: anywhere; }
small { color: #56606e; font-weight: normal; margin-left: .6rem; }
.around { width: 19rem; } .key { width: 1.1rem; vertical-align: -.2rem; margin-left: .8rem; }
.around path { stroke: #b8c0cb; } .around text { font-size: 10px; text-anchor: middle; fill: #1c2430; }
.subject { fill: #1f6fb2; } .example { fill: #c2371a; } .other { fill: #56606e; }
.unknown { fill: #fff; stroke: #56606e; }
</style>"""
EXAMPLE, OTHER, UNKNOWN, SUBJECT = "example", "other", "unknown", "subject"  # as the page's style names them
_RADII = 52, 84  # of the neighbours, and of the examples beyond them
_LONGEST_NAME = 12  # characters beside a dot; its tooltip has the rest
_MEANINGS = {
    SUBJECT: "the node",
    EXAMPLE: "a known example",
    OTHER: "known to be something else",
    UNKNOWN: "not known",
}


def escaped(value: Any) -> str:
    return html.escape(printable(str(value)))


def _cell(value: Any) -> str:
    text = "" if value is None else str(value)
    return escaped(text if len(text) <= _LONGEST_CELL else text[:_LONGEST_CELL] + "…")


def paragraph(text: str) -> Markup:
    return Markup(f"<p>{escaped(text)}</p>")


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> Markup:
    lines = ["".join(f"<th>{escaped(name)}</th>" for name in header)] if header else []
    lines += ["".join(f"<td>{_cell(value)}</td>" for value in row) for row in rows]
    return Markup(f'<div class="scroll"><table>{"".join(f"<tr>{line}</tr>" for line in lines)}</table></div>')


def _figure(draw: Drawer, caption: str, size: tuple[float, float]) -> str:
    stream, drawn = io.BytesIO(), page(draw, size=size)
    # The browser sets the text, in fonts that have more glyphs than Matplotlib's.
    settings = {"svg.fonttype": "none", "svg.hashsalt": "suffuse"}
    with import_extra("matplotlib", "plot").rc_context(settings):
        # Left to itself, saving would draw the figure twice.
        drawn.set_dpi(_SVG_DPI)
        drawn.get_layout_engine().execute(drawn)
        drawn.set_layout_engine(None)
        drawn.savefig(stream, format="svg", dpi=160, metadata={"Date": None})
    source = f"data:image/svg+xml;base64,{base64.b64encode(stream.getvalue()).decode()}"
    image = f'<img alt="{escaped(drawn.axes[0].get_title())}" src="{source}">'
    return f"<figure>{image}<figcaption>{escaped(caption)}</figcaption></figure>"


def figures(captioned: Iterable[tuple[Drawer, str]]) -> Markup:
    return Markup(f'<div class="figures">{"".join(_figure(*each, (5.4, 4.2)) for each in captioned)}</div>')


def wide_figure(draw: Drawer, caption: str) -> Markup:
    return Markup(_figure(draw, caption, (10.8, 6.4)))


def write_page(path: PathLike, title: str, sections: dict[str, list[Markup]]) -> None:
    body = "\n".join(f"<h2>{escaped(heading)}</h2>\n{''.join(parts)}" for heading, parts in sections.items())
    with replacing(path) as stream:
        stream.write(
            f"{_HEAD}<title>{escaped(title)}</title></head>\n<body><h1>{escaped(title)}</h1>\n{body}\n</body></html>\n".encode()
        )


class Spot(NamedTuple):
    name: str
    kind: str
    parent: int  # the position of the neighbour that it hangs on, or -1 if it is one


def _dot(x: float, y: float, kind: str, name: str = "") -> str:
    """A square marks an example, so that colour is not the only sign."""
    title = f"<title>{escaped(name)}</title>" if name else ""
    if kind == EXAMPLE:
        return f'<rect class="{kind}" x="{x - 6:.0f}" y="{y - 6:.0f}" width="12" height="12">{title}</rect>'
    return (
        f'<circle class="{kind}" cx="{x:.0f}" cy="{y:.0f}" r="{8 if kind == SUBJECT else 5}">{title}</circle>'
    )


LEGEND = Markup(
    "<p>"
    + " ".join(
        f'<svg class="key" viewBox="-9 -9 18 18">{_dot(0, 0, kind)}</svg> {text}'
        for kind, text in _MEANINGS.items()
    )
    + "</p>"
)


def neighbourhood(spots: Sequence[Spot], n_hidden: int) -> Markup:
    count = sum(each.parent < 0 for each in spots)
    places = list[tuple[float, float]]()
    lines = []
    dots = []
    # The examples come first. Set apart, their names do not run into each other.
    stride = next(each for each in range(max(1, count // 3), count + 2) if math.gcd(each, count) == 1)
    for at, spot in enumerate(spots):
        siblings = [other for other, each in enumerate(spots) if each.parent == spot.parent]
        turn = (
            at * stride / count
            if spot.parent < 0
            else spot.parent * stride / count + 0.06 * (siblings.index(at) - (len(siblings) - 1) / 2)
        )
        radius, angle = _RADII[spot.parent >= 0], 2 * math.pi * turn + 0.3
        places.append((x := 1.2 * radius * math.cos(angle), y := radius * math.sin(angle)))
        start = (0, 0) if spot.parent < 0 else places[spot.parent]
        lines.append(f'<path d="M{start[0]:.0f} {start[1]:.0f}L{x:.0f} {y:.0f}"/>')
        dots.append(_dot(x, y, spot.kind, spot.name))
        if spot.kind == EXAMPLE:
            name = escaped(spot.name[:_LONGEST_NAME] + ("…" if len(spot.name) > _LONGEST_NAME else ""))
            dots.append(f'<text x="{x:.0f}" y="{y + (17 if y > 0 else -9):.0f}">{name}</text>')
    more = f'<text x="-95" y="100">{n_hidden:,} more not drawn</text>' if n_hidden else ""
    drawing = "".join([*lines, *dots, _dot(0, 0, SUBJECT), more])
    return Markup(
        f'<svg class="around" role="img" aria-label="Its neighbourhood" viewBox="-145 -105 290 210">{drawing}</svg>'
    )


def card(title: str, score: str, reasons: Sequence[str], linked: str | None, picture: Markup) -> Markup:
    items = "".join(f"<li>{escaped(each)}</li>" for each in reasons) or "<li>No single input stands out.</li>"
    links = f"<p>Most linked to: {escaped(linked)}</p>" if linked else ""
    heading = f"<h3>{escaped(title)} <small>{escaped(score)}</small></h3>"
    return Markup(f'<section class="card"><div>{heading}<ol>{items}</ol>{links}</div>{picture}</section>')
