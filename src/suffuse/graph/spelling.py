"""Finding ids as a user gives them, and those that differ but that a person would take for the same."""

from collections.abc import Hashable, Iterable
from typing import Any

import polars as pl

from suffuse.engine.arrays import Ints, as_array
from suffuse.errors import InputError, show, show_some, warn
from suffuse.graph.ids import Ids, plain, series_of

UNSPACED_SCRIPTS = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"  # between words
_HOW = "letter case, accents, spaces, leading zeros or a final point"
_MANY_MISSES, _MISSED_SHARE = 5, 0.1  # of the ids that do meet; fewer are slips, or are meant


def looks_of(values: pl.Series) -> pl.Series:
    """Equal for spellings that a person would take for the same."""
    if values.dtype.is_integer():
        return values.cast(pl.String)
    text = (
        values.cast(pl.String) if values.dtype != pl.Object else pl.Series(map(str, values), dtype=pl.String)
    )
    look = (
        text.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"[\s\p{Cf}]+", " ").str.strip_chars()
    )
    return look.str.replace(r"^(-?\d+)\.0+$|\.$", "$1")


def _may_have_twins(ids: pl.Series) -> bool:
    """Ids are many, so those with no capital, space, accent, leading zero or final point take a short cut."""
    return ids.dtype == pl.Object or (
        ids.dtype == pl.String and ids.str.contains(r"[^!-@\[-~]|\.0*$|^0\d").any()
    )


def warn_of_twins(ids: pl.Series, origin: str) -> None:
    """Of distinct ids."""
    if _may_have_twins(ids) and (looks := looks_of(ids)).n_unique() < len(ids):
        first, second = ids.filter(looks == looks.filter(looks.is_duplicated()).first()).head(2)
        warn(f"{origin}: {show(first)} and {show(second)} stay distinct. If they are one, spell them alike.")


def _near_misses(unmatched: pl.Series, ids: pl.Series) -> pl.DataFrame:
    """The positions of ids that only their spelling keeps apart."""
    ours, theirs = (
        looks_of(each).str.replace(r"^0+(\d+)$", "$1").to_frame("look").with_row_index()
        for each in (unmatched, ids)
    )
    return ours.join(theirs.unique("look", keep="first"), on="look").sort("index")


def check_meeting(unmatched: pl.Series, ids: pl.Series, n_matched: int, origin: str) -> None:
    """Refuse an input of which many ids are those of another, spelt otherwise."""
    if len(unmatched) >= _MANY_MISSES and (_may_have_twins(unmatched) or _may_have_twins(ids)):
        misses = _near_misses(unmatched, ids)
        if len(misses) >= max(_MANY_MISSES, _MISSED_SHARE * max(n_matched, len(unmatched))):
            raise InputError(
                f"{origin}: {len(misses):,} ids differ from others only in {_HOW}, as "
                f"{show(unmatched[misses['index'][0]])} does from {show(ids[misses['index_right'][0]])}. "
                "They would be separate nodes. Spell them alike, and save them as text."
            )


def near_miss(unmatched: pl.Series, ids: Ids) -> str:
    """A sentence on an id that only its spelling keeps from one of `ids`, if there is one."""
    if not len(unmatched):
        return ""
    pairs = _near_misses(unmatched, ids.series)
    if not len(pairs):
        return ""
    ours = show(unmatched[pairs["index"][0]])
    theirs = show(ids.series[pairs["index_right"][0]])
    return f" {ours} is not the graph's {theirs}: ids that differ in {_HOW} are distinct."


def mismatch(unmatched: pl.Series, ids: Ids) -> str:
    """The end of an error, for when no id matches."""
    examples = f"ids such as {show_some(unmatched, 3)} and the graph has {show_some(ids.series, 3)}"
    return f"{examples}{'' if examples.endswith('.') else '.'}{near_miss(unmatched.drop_nulls(), ids)}{ids.advice}"


def is_one_node(ids: Ids, nodes: Any) -> bool:
    if isinstance(nodes, tuple | frozenset) and all(isinstance(part, Hashable) for part in nodes):
        return ids.series.dtype == pl.Object and ids.has(nodes)
    return (
        isinstance(nodes, str | bytes) or not isinstance(nodes, Iterable) or getattr(nodes, "ndim", None) == 0
    )


def find_rows(ids: Ids, nodes: Any, what: str = "seed") -> Ints:
    """The rows of one id or of many, in their order; an unknown id is an error."""
    nodes = as_array(nodes)
    wanted = [plain(nodes)] if is_one_node(ids, nodes) else list(nodes)
    if not wanted:
        raise InputError(f"Give at least one {what}.")
    rows = ids.find_each(wanted) if len(wanted) < 1000 else ids.find(series_of(wanted))
    if rows.min() < 0:
        unknown = [node for node, row in zip(wanted, rows, strict=True) if row < 0]
        hint = near_miss(pl.Series([str(node) for node in unknown[:100]]), ids) + ids.advice
        raise InputError(
            f"Unknown {what}: {show_some(unknown)}.{hint} Known ids look like {show_some(ids.series, 3)}"
        )
    return rows
