"""What a page holds, as plain data, and its rendering as one self-contained HTML file.

The templates escape every value, so nothing here or above builds HTML.
"""

import base64
import io
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cache
from typing import Any, NamedTuple

from suffuse.errors import import_extra, printable
from suffuse.read.files import PathLike
from suffuse.write import charts
from suffuse.write.files import replacing

EXAMPLE, OTHER, UNKNOWN = "example", "other", "unknown"  # as the style sheet names them
_LONGEST_CELL, _LONGEST_NAME = 300, 14  # characters in a table, and beside a dot
_SVG_DPI = 72  # SVG measures in points.
_CHART_SIZE = 4.4, 3.9  # inches: its text can be read at the width of a phone
_INNERMOST, _OUTERMOST, _STRETCH = 54, 98, 1.15  # radii of a picture, and its width over its height


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]

    @property
    def cells(self) -> Iterable[tuple[str, ...]]:
        columns = (
            ["" if each is None else str(each) for each in own] for own in zip(*self.rows, strict=True)
        )
        return zip(*(charts.shortened(each, _LONGEST_CELL) for each in columns), strict=True)


class Drawing(NamedTuple):
    title: str
    source: str
    legend: list[tuple[str, str]]  # colours and names


@dataclass(frozen=True)
class Chart:
    draw: charts.Drawer
    caption: str
    is_large: bool = False

    @property
    def drawing(self) -> Drawing:
        """The legend is taken out, so that the page can set it in text of its own size."""
        stream, figure = io.BytesIO(), charts.page(self.draw, size=_CHART_SIZE)
        legend = charts.take_legend(figure.axes[0])
        # The browser sets the text, in fonts that have more glyphs than Matplotlib's.
        settings = {"svg.fonttype": "none", "svg.hashsalt": "suffuse"}
        with import_extra("matplotlib", "plot").rc_context(settings):
            # Left to itself, saving would draw the figure twice.
            figure.set_dpi(_SVG_DPI)
            figure.get_layout_engine().execute(figure)
            figure.set_layout_engine(None)
            figure.savefig(stream, format="svg", dpi=200, metadata={"Date": None})
        source = f"data:image/svg+xml;base64,{base64.b64encode(stream.getvalue()).decode()}"
        return Drawing(figure.axes[0].get_title(), source, legend)


class Spot(NamedTuple):
    name: str
    kind: str
    parent: int  # the position of the earlier spot that it hangs on, or -1 for a neighbour
    is_named: bool
    skips: bool = False  # Further nodes lie between it and its parent.


@dataclass(frozen=True)
class Picture:
    """A node's neighbours in a ring round it, and the paths that lead on from them."""

    spots: Sequence[Spot]
    n_hidden: int

    @property
    def places(self) -> list[tuple[int, int]]:
        parents = [each.parent for each in self.spots]
        count, turns, depths = parents.count(-1), list[float](), list[int]()
        # The named ones come first. Set apart, their names do not run into each other.
        stride = next(each for each in range(max(1, count // 3), count + 2) if math.gcd(each, count) == 1)
        for at, parent in enumerate(parents):
            aside = 0.11 * (parents[:at].count(parent) - (parents.count(parent) - 1) / 2)
            turns.append(0.13 + at * stride / count if parent < 0 else turns[parent] + aside)
            depths.append(0 if parent < 0 else depths[parent] + 1)
        step = (_OUTERMOST - _INNERMOST) / max([1, *depths])
        return [
            (round(_STRETCH * radius * math.cos(math.tau * turn)), round(radius * math.sin(math.tau * turn)))
            for turn, radius in zip(turns, (_INNERMOST + step * each for each in depths), strict=True)
        ]


@dataclass(frozen=True)
class Card:
    name: str
    score: str
    reasons: Sequence[str]
    links: Sequence[str]
    events: Table | None
    picture: Picture | None
    columns: dict[str, Any] = field(default_factory=dict)  # of the user's own


@dataclass(frozen=True)
class Listing:
    """A ranked table, and a card for each of its rows."""

    noun: str
    measure: str
    known_as: str  # what a known member of the listed class is called
    cards: Sequence[Card]

    @property
    def short_names(self) -> dict[str, str]:
        names = list({spot.name: 0 for each in self.cards if each.picture for spot in each.picture.spots})
        return dict(zip(names, charts.shortened(names, _LONGEST_NAME), strict=True))


Block = str | Table | Listing | list[Chart]


@dataclass(frozen=True)
class Page:
    """It reads from what bears on trusting it, through the answer, down to the details."""

    title: str
    inputs: dict[str, str]  # the files' names, by role
    warnings: Sequence[str]
    answer: Sequence[str]
    sections: dict[str, list[Block]]
    details: Sequence[str]

    def mentions(self, pattern: str) -> bool:
        """Tell whether the page uses a term, which it then explains."""
        texts = [*self.warnings, *self.answer, *self.details]
        for block in (each for blocks in self.sections.values() for each in blocks):
            texts += block.header if isinstance(block, Table) else [block] if isinstance(block, str) else []
            texts += [each.caption for each in block] if isinstance(block, list) else []
        return any(re.search(rf"\b(?:{pattern})\b", each, re.IGNORECASE) for each in texts)

    def write(self, path: PathLike) -> None:
        text = rendered("page.html", page=self, today=date.today())
        with replacing(path) as stream:
            stream.write(text.encode())


def _as_text(value: Any) -> Any:
    return value if hasattr(value, "__html__") else "" if value is None else printable(str(value))


@cache
def _environment() -> Any:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("suffuse.write"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_as_text,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"kind": lambda block: type(block).__name__, "zip": zip}
    return environment


def rendered(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)
