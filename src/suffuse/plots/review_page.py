"""An entry of a review list, with a small picture of its neighbourhood. All text is escaped."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from suffuse.plots.report import Markup, escaped

EXAMPLE, OTHER, UNKNOWN, SUBJECT = "example", "other", "unknown", "subject"  # as the page's style names them
_RADII = 52, 84  # of the neighbours, and of the examples beyond them
_LONGEST_NAME = 12  # characters beside a dot; its tooltip has the rest
_MEANINGS = {
    SUBJECT: "the node",
    EXAMPLE: "a known example",
    OTHER: "known to be something else",
    UNKNOWN: "not known",
}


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
    count, places, lines, dots = sum(each.parent < 0 for each in spots), list[tuple[float, float]](), [], []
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
            name = escaped(spot.name[:_LONGEST_NAME] + "…" * (len(spot.name) > _LONGEST_NAME))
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
