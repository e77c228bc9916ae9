"""One summary of a node's events: its name as a column, its words in a reason, and the events that it rests on."""

from typing import NamedTuple

import numpy as np

from suffuse.engine.arrays import Floats
from suffuse.errors import spelled_number
from suffuse.graph.events import EventBatch

OF_NUMBERS = ("total", "mean", "spread", "least", "greatest", "negative")
OF_TIMES = ("span", "first", "last")
# For each statistic: the name of its column, which saved models hold; and the sentence that states its value.
_WORDS = {
    "count": ("count of {edges}", "{it} is the {role} {value} times"),
    "peers": ("distinct peers of {edges}", "as {role}, {it} has {value} different counterparties"),
    "total": ("total {column} of {edges}", "as {role}, {its} total {column} is {value}"),
    "mean": ("mean {column} of {edges}", "as {role}, {its} average {column} is {value}"),
    "least": ("least {column} of {edges}", "as {role}, {its} smallest {column} is {value}"),
    "greatest": ("greatest {column} of {edges}", "as {role}, {its} largest {column} is {value}"),
    "spread": ("spread of {column} of {edges}", "as {role}, {its} {column} varies by {value}"),
    "negative": (
        "share of {edges} with negative {column}",
        "as {role}, {its} {column} is negative {value} of the time",
    ),
    "share": (
        "share of {edges} with {column} {level}",
        "as {role}, {its} {column} is {level} {value} of the time",
    ),
    "span": ("{unit} spanned by {edges}", "as {role}, {it} was active over {value} {units}"),
    "first": ("{unit} since the first of {edges}", "{it} was first the {role} {value} {units} ago"),
    "last": ("{unit} since the last of {edges}", "{it} was last the {role} {value} {units} ago"),
}
_OF_ONE = {"1 times": "once", "1 different counterparties": "one counterparty", "1 days": "1 day"}


class Summary(NamedTuple):
    statistic: str
    outgoing: bool
    role: str  # the user's name for that end
    relation: str | None = None
    relation_column: str | None = None
    column: str = ""
    level: str | float | None = None
    unit: str = ""  # of times

    def _filled(self, template: str, **others: str) -> str:
        level = f"{self.level:g}" if isinstance(self.level, float) else self.level
        return template.format(column=self.column, level=level, unit=self.unit, **others)

    @property
    def name(self) -> str:
        words = ["outgoing" if self.outgoing else "incoming", *filter(None, [self.relation]), "edges"]
        return self._filled(_WORDS[self.statistic][0], edges=" ".join(words))

    def words(self, value: float | None, usual: float | None, *, is_own: bool = True) -> str:
        """State the value at a node, or at a typical one of its neighbours, beside the usual one."""
        it, its = ("it", "its") if is_own else ("a typical neighbour", "a typical neighbour's")
        among = (
            f"where {self.relation_column} is {self.relation}, "
            if self.relation_column
            else f"among {self.relation} edges, "
        )
        among, role = among if self.relation else "", self.role
        if value is None or (self.statistic in ("count", "peers") and not value):
            return f"{among}{it} is never the {role}"
        is_share = self.statistic in ("share", "negative")
        shown, beside = (f"{each:.0%}" if is_share else spelled_number(each) for each in (value, usual or 0))
        template = _WORDS[self.statistic][1].replace(
            "{units}", "days" if self.unit == "days" else "units of time"
        )
        for plural, singular in _OF_ONE.items() if shown == "1" else ():
            template = template.replace(plural.replace("1", "{value}"), singular)
        said = self._filled(template, it=it, its=its, role=role, value=shown)
        return (
            among + said + (f" (usually {beside})" if usual is not None else f" (most are never the {role})")
        )

    def values_in(self, events: EventBatch) -> Floats:
        values = events.times if self.statistic in OF_TIMES else events.values_of(self.column, self.level)
        return (
            np.full(len(events), np.nan if self.column else 0.0)
            if values is None
            else values.astype(np.float64)
        )

    def pulls(self, values: Floats, is_high: bool) -> Floats:
        """Say how far each of these values takes it from the usual. The furthest gets one, and a gap nothing."""
        pulls, is_known = np.zeros(len(values)), ~np.isnan(values)
        if not len(values := values[is_known]):
            return pulls
        if self.statistic in ("spread", "span"):
            values = np.abs(values - np.median(values))
        elif self.statistic in ("first", "last", "negative"):
            values = -values
        values = values if is_high else -values
        pulls[is_known] = np.searchsorted(np.sort(values), values, "right") / len(values)
        return pulls
