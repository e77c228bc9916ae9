"""With no option, a table of edges is read with its columns."""

import numpy as np
import polars as pl
import pytest
from worlds import LABELS, TRUTH, N, accuracy, ties

import suffuse

EDGES, ALIKE = ties()
RNG = np.random.default_rng(1)
SIGNAL = RNG.normal(TRUTH[EDGES["source"]], 1)


def test_payments_need_no_option(run, tmp_path):
    payments, cases = suffuse.example_payments()
    found = suffuse.classify(payments, cases, quick=True)
    asked = suffuse.classify(suffuse.read_edges(payments), cases, label_time="decided", quick=True)
    assert found.to_frame().equals(asked.to_frame())
    assert found.estimate.auc > 0.88
    payments.write_csv(tmp_path / "p.csv")
    cases.write_csv(tmp_path / "c.csv")
    job = "classify", tmp_path / "p.csv", tmp_path / "c.csv", "--quick"
    assert "the newest labels" in run(*job).err
    assert "without dates" in run(*job, "--no-label-time").err
    assert "events" not in run(*job, "--no-edge-attributes").err


@pytest.mark.parametrize("columns", [{}, {"weight": 2.0}])
def test_ends_and_weights_stay_a_plain_graph(columns, write):
    edges = ties(alike=0.8)[0].filter(pl.col("source") < pl.col("target")).unique().with_columns(**columns)
    for source in (edges, write("e.csv", edges.write_csv())):
        assert type(suffuse.classify(source, LABELS, quick=True).graph) is suffuse.Graph


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("relation", np.where(ALIKE, "friend", "stranger")),
        ("sign", np.where(ALIKE, 1, -1)),
        ("count", np.where(ALIKE, RNG.integers(20, 60, len(ALIKE)), RNG.integers(1, 3, len(ALIKE)))),
        (None, np.where(ALIKE, RNG.random(len(ALIKE)), 3 + RNG.random(len(ALIKE)))),
        (None, np.where(ALIKE, 0, RNG.integers(1, 3, len(ALIKE)))),
        (None, np.where(ALIKE, 20, 1) * RNG.random(len(ALIKE))),
    ],
)
def test_a_lone_column_is_judged_and_a_model_keeps_the_verdict(name, values, write, tmp_path):
    edges = EDGES.with_columns(pl.Series(name or "third", values))
    path = write("e.csv", edges.write_csv(include_header=name is not None))
    result = suffuse.classify(suffuse.File(path, duplicates="sum"), LABELS)
    assert accuracy(result) > 0.85
    result.save(tmp_path / "m.npz")
    assert suffuse.load_model(tmp_path / "m.npz").predict(path).to_frame().equals(result.to_frame())


def test_the_place_of_a_column_decides_nothing():
    noise = {f"x{at}": RNG.normal(size=len(EDGES)) for at in range(14)}
    names = {f"clerk{at}": RNG.choice([*"abcdef"], len(EDGES)) for at in range(3)}
    last = EDGES.with_columns(**names, **noise, zeta=SIGNAL)
    first = EDGES.with_columns(zeta=SIGNAL, **noise, **names)
    scores = [accuracy(suffuse.classify(edges, LABELS, quick=True)) for edges in (first, last)]
    assert scores[0] == pytest.approx(scores[1], abs=0.01)
    assert min(scores) > 0.55


@pytest.mark.parametrize("name", ["invoice", "doc"])
def test_an_invoice_number_is_an_id(name):
    edges = EDGES.with_columns(
        pl.Series(name, 100_000 + RNG.permutation(20_000)[: len(EDGES)]), amount=SIGNAL
    )
    assert suffuse.read_edges(edges).column_kinds == {name: "left out (an id)", "amount": "number"}


def test_a_wide_table_keeps_its_best_columns():
    columns = {f"x{at}": RNG.normal(size=600) for at in range(200)}
    assert len(suffuse.read_edges(EDGES[:600].with_columns(**columns)).column_kinds) == 200


def test_geometric_data_bring_their_columns_and_times():
    torch, geometric = pytest.importorskip("torch"), pytest.importorskip("torch_geometric.data")
    ends, values = torch.tensor(EDGES.to_numpy().T), torch.tensor(np.column_stack([SIGNAL, -SIGNAL]))
    data = geometric.Data(edge_index=ends, edge_attr=values, num_nodes=N + 2)
    result = suffuse.classify(data, LABELS, quick=True)
    assert result.graph.n_nodes == N + 2
    assert np.mean(result.to_frame()["label"][:N].to_numpy() == TRUTH) > 0.8
    events = geometric.TemporalData(src=ends[0], dst=ends[1], t=torch.arange(len(EDGES)), msg=values)
    assert suffuse.classify(events, LABELS, quick=True).graph.column_kinds["time"] == "time"
    mixed = geometric.HeteroData()
    mixed["a", "to", "b"].edge_index = ends
    with pytest.raises(suffuse.InputError, match=r"HeteroData.*to_homogeneous"):
        suffuse.classify(mixed, LABELS)


@pytest.mark.filterwarnings("ignore:The (graph|data) says little")
@pytest.mark.parametrize("where", ["nodes", "edges", "numbers"])
def test_a_column_that_copies_the_labels_is_left_out(where):
    is_fraud, known = RNG.random(N) < 0.4, np.arange(N) < 200
    copy = np.where(known, is_fraud, RNG.random(N) < 0.08)
    labels = pl.DataFrame({"node": range(200), "label": is_fraud[:200]})
    nodes = pl.DataFrame(
        {"node": range(N), "state": np.where(copy, "closed", "open"), "x": RNG.normal(size=N)}
    )
    with pytest.warns(suffuse.SuffuseWarning, match="Left out of the attributes: 'state'"):  # noqa: PT031
        if where == "nodes":
            figure = suffuse.classify(EDGES, labels, attributes=nodes).estimate.auc
        elif where == "edges":
            edges = EDGES.with_columns(state=copy[EDGES["source"]], amount=RNG.random(len(EDGES)))
            figure = suffuse.classify(edges, labels).estimate.auc
        else:
            values = RNG.normal(50, 10, N)
            nodes = nodes.with_columns(state=np.where(known | (RNG.random(N) < 0.1), values, 0))
            figure = suffuse.regress(EDGES, dict(enumerate(values[:200])), attributes=nodes).estimate.r2
    assert figure < 0.65


def test_a_strong_column_that_is_spread_alike_stays():
    nodes = pl.DataFrame({"node": range(N), "kind": np.where(TRUTH == 0, "rare", "usual")})
    labels = LABELS.with_columns(pl.col("label").clip(0, 1))
    assert accuracy(suffuse.classify(EDGES, labels, attributes=nodes), TRUTH.clip(0, 1)) > 0.99


@pytest.mark.filterwarnings("ignore:.*kept as isolated")
def test_amlsim_needs_no_option(shared):
    from sklearn.metrics import average_precision_score

    folder = shared / "data" / "events" / "amlsim"
    nodes = pl.read_csv(folder / "nodes.csv.gz").select("node", "label")
    shown = np.random.default_rng(0).random(len(nodes)) < 0.05
    result = suffuse.classify(folder / "edges.csv.gz", nodes.filter(shown))
    table = result.to_frame(probabilities=True).with_columns(pl.col("node").cast(pl.Int64))
    table = nodes.filter(~shown).join(table, on="node")
    rare = nodes["label"].value_counts().sort("count")["label"][0]
    assert average_precision_score(table["label"] == rare, table[f"probability_{rare}"]) > 0.76
