"""A saved model checks itself, and reads as its fit read."""

import numpy as np
import polars as pl
import pytest
from worlds import LABELS, TRUTH, N, accuracy, ties

import suffuse

EDGES = ties(alike=0.8)[0]
PAYMENTS, CASES = suffuse.example_payments()
RNG = np.random.default_rng(3)


def saved(result, folder):
    result.save(folder / "m.npz.gz")
    return suffuse.load_model(folder / "m.npz.gz")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return saved(suffuse.classify(PAYMENTS, CASES), tmp_path_factory.mktemp("model"))


def test_the_files_of_the_fit_raise_no_doubt(model):
    assert model.predict(PAYMENTS).to_frame().equals(model.predict(PAYMENTS, CASES).to_frame())


def test_other_units_and_a_lone_day_are_refused(model):
    with pytest.raises(suffuse.InputError, match=r"drifted too far.*amount"):
        model.predict(PAYMENTS.with_columns(pl.col("amount") * 100))
    with pytest.raises(suffuse.InputError, match="whole history"):
        model.predict(PAYMENTS.filter(pl.col("date") == pl.col("date").max()))


def test_a_renumbered_graph_is_refused(tmp_path):
    model = saved(suffuse.classify(EDGES, LABELS), tmp_path)
    with pytest.raises(suffuse.InputError, match="drifted too far"):
        model.predict(EDGES.select(pl.all().replace_strict(range(N), RNG.permutation(N))))
    assert accuracy(model.predict(ties(alike=0.8, seed=1)[0])) > 0.95


def test_a_blank_column_is_scored_or_named(model):
    blank = PAYMENTS.with_columns(channel=pl.lit(None, pl.String))
    try:
        assert len(model.predict(blank).to_frame()) == len(model.predict(PAYMENTS).to_frame())
    except suffuse.InputError as error:
        assert "channel" in str(error)  # noqa: PT017
        assert "needs" not in str(error)  # noqa: PT017


def test_it_keeps_the_order_of_tables_the_decimal_mark_and_only(write, tmp_path):
    def table(name, values):
        cells = [f"{each:,.0f}".replace(",", ".") for each in values]
        return write(name, pl.DataFrame({"node": range(N), "x": cells}).write_csv())

    paths = [table("a.csv", RNG.normal(900 + 200 * TRUTH, 40)), table("b.csv", RNG.normal(500, 40, N))]
    tables = [suffuse.read_attributes(each, decimal=",") for each in paths]
    result = suffuse.classify(ties()[0], LABELS, attributes=tables, only=range(300), quick=True)
    assert (
        saved(result, tmp_path)
        .predict(ties()[0], attributes=paths[::-1])
        .to_frame()
        .equals(result.to_frame())
    )


@pytest.mark.filterwarnings("ignore:The labelled nodes are unlike")
def test_a_code_column_without_its_lettered_value(tmp_path):
    nodes = pl.DataFrame({"node": range(N), "code": np.array(["1", "2", "3X"])[TRUTH]})
    model = saved(suffuse.classify(EDGES, LABELS, attributes=nodes), tmp_path)
    today = nodes.filter(pl.col("code") != "3X").cast(pl.Int64)
    assert len(model.predict(EDGES, attributes=today).to_frame()) == N


def test_text_is_no_model(write):
    with pytest.raises(suffuse.InputError, match="not a model"):
        suffuse.load_model(write("m.npz", "a,b\n"))
