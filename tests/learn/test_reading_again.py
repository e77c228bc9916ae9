"""A saved model reads new edges as the fit's were read, or says why it cannot."""

import numpy as np
import polars as pl
import pytest
from samples import first_labels, large_planted

import suffuse

pytestmark = pytest.mark.filterwarnings("ignore::suffuse.SuffuseWarning")
GRAPH, TRUTH = large_planted(400, 3, degree=8, inside=0.6)
RNG, LABELS = np.random.default_rng(0), first_labels(TRUTH, 120)
EDGES = GRAPH.to_frame().select(
    client="source",
    partner="target",
    amount=RNG.exponential(size=GRAPH.n_edges),
    date=pl.date(2024, 1, pl.lit(RNG.integers(1, 29, GRAPH.n_edges))),
)


@pytest.mark.parametrize("options", [{"weight": "amount"}, {"bipartite": True}])
def test_a_plain_graph_keeps_its_options(options, tmp_path):
    labels = {f"client:{node}": label for node, label in LABELS.items()} if "bipartite" in options else LABELS
    result = suffuse.classify(suffuse.Graph.from_edges(EDGES, **options), labels, quick=True)
    result.save(tmp_path / "m.npz")
    EDGES.write_csv(tmp_path / "e.csv")
    for edges in (EDGES, tmp_path / "e.csv"):
        again = suffuse.load_model(tmp_path / "m.npz").predict(edges)
        assert again.to_frame().write_csv() == result.to_frame().write_csv()


@pytest.mark.parametrize("options", [["--weight", "amount"], ["--edge-attributes", "--duplicates", "sum"]])
def test_the_command_keeps_them_too(run, write, tmp_path, options):
    both_ways = pl.concat([EDGES, EDGES[::2].with_columns(client="partner", partner="client", amount=9.0)])
    edges, model = write("e.csv", both_ways.write_csv()), tmp_path / "m.npz"
    labels = write("l.csv", pl.DataFrame({"node": list(LABELS), "label": list(LABELS.values())}).write_csv())
    fitted = run("classify", edges, labels, *options, "--quick", "--save", model)
    assert fitted.status == 0
    assert run("classify", edges, "--load", model).out == fitted.out
    assert run("classify", edges, "--load", model, "--duplicates", "min").out != fitted.out


@pytest.mark.parametrize(
    ("changed", "message", "names"),
    [
        (
            EDGES.select("partner", "client", "amount", "date"),
            "from 'client' to 'partner'.*other way round",
            {"source": "client", "target": "partner"},
        ),
    ],
)
def test_columns_in_other_roles_are_refused_until_they_are_named(tmp_path, changed, message, names):
    (result := suffuse.classify(suffuse.read_edges(EDGES), LABELS, quick=True)).save(tmp_path / "m.npz")
    model = suffuse.load_model(tmp_path / "m.npz")
    with pytest.raises(suffuse.InputError, match=message):
        model.predict(changed)
    assert model.predict(suffuse.read_edges(changed, **names)).to_frame().equals(result.to_frame())


def test_a_known_value_is_kept_until_its_node_has_edges(tmp_path):
    values = {node: label + node / 100 for node, label in LABELS.items()}
    before = EDGES.filter(pl.col("client") != 0, pl.col("partner") != 0).select("client", "partner")
    (result := suffuse.regress(before, values, quick=True)).save(tmp_path / "m.npz")
    model = suffuse.load_model(tmp_path / "m.npz")
    assert model.predict(before).to_frame().equals(result.to_frame())
    assert model.predict(EDGES.select("client", "partner")).to_frame()["status"][0] == "given"
