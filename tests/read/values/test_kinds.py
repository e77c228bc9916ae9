"""One rule reads every kind of column: the kind that nine cells in ten fit wins, and the rest are gaps."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from samples import first_labels, large_planted

import suffuse
from suffuse.read.table import table_of_frame
from suffuse.read.values.kinds import parse_column

DAYS = [datetime(2021, 3, 1, 15, 30, tzinfo=UTC) + timedelta(days) for days in range(0, 400, 9)]
GRAPH, TRUTH = large_planted(900, 2, degree=4, inside=0)


def parsed(cells, kind=None):
    table = table_of_frame(pl.DataFrame({"x": cells}))
    return parse_column(table, table.read_all(), 0, kind)


def accuracy(attributes):
    result = suffuse.classify(GRAPH, first_labels(TRUTH, 300), attributes=attributes)
    return (result.scores.argmax(axis=1) == TRUTH)[300:].mean()


def test_amounts_as_accountants_write_them():
    found = parsed(["-$1,200.50", "($235.13)", "\u22125.5", "00", "$-3", "1 200.5", "7%", "€2"])
    assert (found.kind, found.values.to_list()) == ("number", [-1200.5, -235.13, -5.5, 0, -3, 1200.5, 7, 2])


@given(
    st.lists(st.integers(-(10**9), 10**9), min_size=2, unique=True),
    st.sampled_from(["{:,.2f}", "${:.2f}", "{:e}"]),
)
def test_any_amount_reads_back(cents, form):
    found = parsed([form.format(each / 100) for each in cents], "number")
    np.testing.assert_allclose(found.values, np.array(cents) / 100, rtol=1e-6)


@pytest.mark.parametrize(
    "form",
    [
        "%d-%b-%Y",
        "%m/%d/%y",
        "%d.%m.%Y",
        "%B %d, %Y",
        "%m/%d/%Y %I:%M %p",
        "%Y-%m-%d %H:%M:%S UTC",
        "%Y-%m-%dT%H:%M:%S%z",
        "%Y-%m-%dT%H:%MZ",
    ],
)
def test_dates(form):
    found = parsed([*(day.strftime(form) for day in DAYS), "unknown"])
    expected = [day if "%M" in form else day.replace(hour=0, minute=0) for day in DAYS]
    assert (found.kind, found.values.to_list()) == ("date", [*(day.timestamp() for day in expected), None])


def test_a_date_without_its_time():
    assert parsed([*(day.strftime("%Y-%m-%d %H:%M") for day in DAYS), "1970-01-02"]).values[-1] == 86_400


@pytest.mark.parametrize("form", ["[{}, {}]", "{},{}", "{};{}", "{{{},{}}}", "[{} {}]"])
def test_vectors(form):
    found = parsed([*(form.format(at / 4, 0.5) for at in range(20)), "NaN"])
    assert (found.kind, found.values[3].to_list(), found.values[20]) == ("vector", [0.75, 0.5], None)


@pytest.mark.parametrize(
    ("cells", "odd", "kind"),
    [
        ([day.strftime("%Y-%m-%d") for day in DAYS[:20]], "0000-00-00", "date"),
        ([f"[{at}.5, 1]" for at in range(20)], "[]", "vector"),
        ([f"{at}.5" for at in range(20)], "ask Bob", "number"),
        (["yes", "no"] * 10, "maybe", "boolean"),
    ],
)
@pytest.mark.parametrize("forced", [False, True])
def test_one_odd_cell_is_a_gap_and_is_named(cells, odd, kind, forced):
    with pytest.warns(suffuse.SuffuseWarning, match=f"row 21: '.*' is not a {kind}") as caught:
        found = parsed([*cells, odd], kind if forced else None)
    assert (found.kind, found.values.null_count()) == (kind, 1)
    assert odd in str(caught[0].message)


def test_a_forced_kind_that_many_cells_fail_names_the_first():
    with pytest.raises(suffuse.InputError, match="row 2: 'b' is not a number"):
        parsed(["1", "b", "c", "4"], "number")


def test_codes_and_counts():
    assert parsed([5000 + 37 * (at % 36) for at in range(900)]).kind == "category"
    assert parsed([f"{at * 37 % 1500:05}" for at in range(50)] * 9).kind == "category"
    assert parsed([18 + at % 70 for at in range(900)]).kind == "number"
    assert parsed([*[0, 1] * 3000, 2]).kind != "boolean"


@pytest.mark.parametrize(
    ("words", "space"),
    [
        ("猫狗鱼鸟山水火木金土日月", ""),
        ([*"กขคงจฉชซญฎฏฐ"], ""),
        (["की", "का", "के", "को", "कि", "कु"] * 2, " "),
    ],
)
def test_text_in_other_scripts(words, space):
    rng = np.random.default_rng(0)
    texts = [space.join(rng.choice(list(words)[each::2], 8)) for each in TRUTH]
    assert accuracy(pl.DataFrame({"node": range(900), "text": texts})) > 0.95


@pytest.mark.parametrize("sparse", [False, True])
def test_one_wild_value_in_a_matrix(sparse):
    matrix = 3 * TRUTH[:, None] * [1, 0, 0] + np.random.default_rng(0).normal(size=(900, 3))
    matrix[5, 0] = 99_999
    assert accuracy(sp.csr_array(matrix * 1e25) if sparse else matrix) > 0.9


@pytest.mark.filterwarnings("ignore:Attribute 'since' alone")
def test_dates_of_any_unit_and_zone(tmp_path):
    frame = pd.DataFrame(
        {"node": range(900), "since": (TRUTH * 10**6 + np.arange(900) % 7).astype("datetime64[s]")}
    )
    frame.assign(since=frame["since"].dt.tz_localize("+05:30")).to_parquet(path := tmp_path / "nodes.parquet")
    assert min(accuracy(frame), accuracy(path)) > 0.95


@pytest.mark.filterwarnings("ignore:The graph says little")
def test_a_text_in_which_no_word_recurs():
    table = pl.DataFrame({"node": range(900), "text": [f"a{at} b{at} c{at}" for at in range(900)]})
    assert accuracy(table) < 0.6
