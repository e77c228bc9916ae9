"""The one vocabulary of yes, no and blank, in lower case."""

import polars as pl

BLANKS = (
    *("", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "?", "-", "#div/0!", "#value!"),
    *("unknown", "unk", "unlabelled", "unlabeled", "missing"),
)
_YES_AND_NO = (("true", "false"), ("yes", "no"), ("1", "0"), ("positive", "negative"))
# These mean other things too, so they count only in a column that holds nothing else.
_SHORT_FORMS = (("y", "n"), ("t", "f"), ("1", "-1"), ("x", "0"))


def truths(words: pl.Series) -> pl.Series:
    """Give 1 for a yes and 0 for a no, and null for any other word."""
    words = words.str.strip_suffix(".0")
    pairs = [*_YES_AND_NO, *(pair for pair in _SHORT_FORMS if words.drop_nulls().is_in(pair).all())]
    meanings = {word: value for pair in pairs for word, value in zip(pair, (1.0, 0.0), strict=True)}
    return words.replace_strict(meanings, default=None, return_dtype=pl.Float64)
