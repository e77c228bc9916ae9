"""Finding ids as a user gives them, and those that differ but that a person would take for the same."""

from collections.abc import Hashable, Iterable
from typing import Any

import polars as pl

from suffuse.engine.arrays import Ints, as_array
from suffuse.errors import InputError, show, show_some, warn
from suffuse.graph.ids import Ids, plain, series_of

# What people and programs write for a missing value, in lower case.
MISSING_WORDS = (
    *("", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "?", "-", "#div/0!", "#value!"),
    *("unknown", "unk", "unlabelled", "unlabeled", "missing"),
)
UNSPACED_SCRIPTS = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"  # between words
_HOW = "letter case, accents, spaces or a final point"


def _looks(values: pl.Series) -> pl.DataFrame:
    text = (
        values.cast(pl.String) if values.dtype != pl.Object else pl.Series(map(str, values), dtype=pl.String)
    )
    look = (
        text.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"[\s\p{Cf}]+", " ").str.strip_chars()
    )
    return pl.DataFrame({"look": look.str.replace(r"^(-?\d+)\.0+$|\.$", "$1")}).with_row_index()


def warn_of_twins(classes: Ids, what: str = "labels", kinds: str = "classes") -> None:
    twins = _looks(classes.series).filter(pl.col("look").is_duplicated()).sort("look", "index")
    if len(twins):
        shown = show_some(classes.take(twins["index"].to_numpy()), 6)
        warn(f"Some {what} differ only in {_HOW}, and count as different {kinds}: {shown}.")


def twin_ids(ids: pl.Series) -> list[str]:
    """Two of these distinct texts that look alike, or none. Ids are many, so the plain ones take a short cut."""
    if not ids.str.contains(r"[^!-@\[-~]|\.$").any():  # no capital, space, accent or final stop
        return []
    plain = ~ids.str.contains(r"[^!-~ ]|  ")
    simple = ids.filter(plain).str.to_lowercase().str.strip_suffix(".")
    if plain.all() and simple.equals(ids):
        return []
    looks = pl.concat([simple, _looks(ids.filter(~plain))["look"]])
    if looks.n_unique() == len(looks):
        return []
    reordered = pl.concat([ids.filter(plain), ids.filter(~plain)])
    return reordered.filter(looks == looks.filter(looks.is_duplicated()).first()).head(2).to_list()


def near_miss(unmatched: pl.Series, ids: Ids) -> str:
    """A sentence on an id that only its spelling keeps from one of `ids`, if there is one."""
    if not len(unmatched):
        return ""
    pairs = _looks(unmatched).join(_looks(ids.series), on="look").sort("index", "index_right")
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
