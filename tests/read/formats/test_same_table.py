"""Every container gives the same table, and a column that is not needed never stops a job."""

import json
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import anndata
import igraph
import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from polars.testing import assert_frame_equal
from sklearn.neighbors import kneighbors_graph
from worlds import LABELS, TRUTH, N, accuracy, ties

import suffuse

RNG = np.random.default_rng(45)
GOOD = ties(alike=0.8)[0]
TABLE = pl.DataFrame(
    {
        "node": range(N),
        "size": (TRUTH + RNG.normal(size=N)).round(2),
        "visits": RNG.integers(0, 500, N),
        "paid": RNG.random(N) < 0.3,
        "plan": RNG.choice(["basic", "plus", None], N).tolist(),
        "joined": [date(2020, 1, 1) + timedelta(days=int(each)) for each in RNG.integers(0, 900, N)],
    }
)


def distinct_ties():
    edges, is_alike = ties()
    edges = edges.with_columns(kind=np.where(is_alike, "friend", "rival")).filter(
        pl.col("source") < pl.col("target")
    )
    return edges.unique(["source", "target"], maintain_order=True)


EDGES = distinct_ties()


def written(method, name):
    def write(frame, folder):
        getattr(frame, method)(folder / name)
        return folder / name

    return write


TABLES = {
    "csv": written("write_csv", "t.csv"),
    "parquet": written("write_parquet", "t.parquet"),
    "xlsx": written("write_excel", "t.xlsx"),
    "pandas": lambda frame, _: frame.to_pandas(),
    "pandas on arrow": lambda frame, _: frame.to_pandas(use_pyarrow_extension_array=True),
}


@pytest.mark.parametrize("container", TABLES)
def test_the_same_columns_give_the_same_answers(tmp_path, container):
    def answers(table):
        result = suffuse.classify(GOOD, LABELS, attributes=table, quick=True)
        return result.to_frame(), next(line for line in str(result).splitlines() if "as read" in line)

    (table, kinds), (expected, expected_kinds) = answers(TABLES[container](TABLE, tmp_path)), answers(TABLE)
    assert kinds == expected_kinds
    assert_frame_equal(table, expected, abs_tol=1e-4)


def network_of(edges):
    return nx.from_pandas_edgelist(edges.to_pandas(), edge_attr=True)


def dumped(dump, name):
    def write(edges, folder):
        dump(network_of(edges), folder / name)
        return folder / name

    return write


NETWORKS = {
    "graphml": dumped(nx.write_graphml, "g.graphml"),
    "gexf": dumped(nx.write_gexf, "g.gexf"),
    "gml": dumped(nx.write_gml, "g.gml"),
    "json": dumped(
        lambda graph, path: path.write_text(json.dumps(nx.node_link_data(graph, edges="links"))), "g.json"
    ),
    "networkx": lambda edges, _: network_of(edges),
    "igraph": lambda edges, _: igraph.Graph.from_networkx(network_of(edges)),
}


@pytest.mark.parametrize("container", TABLES | NETWORKS)
def test_edge_columns_count_in_every_container(tmp_path, container):
    edges = (TABLES | NETWORKS)[container](EDGES.rename({"kind": "tie"}), tmp_path)
    assert accuracy(suffuse.classify(edges, LABELS, quick=True)) > 0.9


def test_pytorch_geometric_columns():
    torch, geometric = pytest.importorskip("torch"), pytest.importorskip("torch_geometric.data")
    ends, is_friend = (
        torch.tensor(EDGES["source", "target"].to_numpy().T),
        torch.tensor(EDGES["kind"] == "friend"),
    )
    weighted = geometric.Data(
        edge_index=ends, weight=0.01 + is_friend, time=torch.arange(len(EDGES)), num_nodes=N
    )
    mixed = geometric.HeteroData()
    mixed["n"].num_nodes = N
    mixed["n", "friend", "n"].edge_index, mixed["n", "rival", "n"].edge_index = (
        ends[:, is_friend],
        ends[:, ~is_friend],
    )
    stamped = geometric.Data(edge_index=ends[:, is_friend], time=torch.tensor(5), num_nodes=N)
    for data in (weighted, mixed.to_homogeneous(), stamped):
        assert accuracy(suffuse.classify(data, LABELS, quick=True)) > 0.85


ODD_COLUMNS = {
    "offset": pa.array([datetime(2024, 1, 1, tzinfo=timezone(timedelta(hours=5, minutes=30)))] * N),
    "period": pa.Table.from_pandas(pd.DataFrame({"p": pd.period_range("2020-01", periods=N, freq="M")}))["p"],
    "bytes": pa.array([bytes([200, at % 256]) for at in range(N)]),
    "infinity": pa.array([2**31 - 1] * N, pa.int32()).cast(pa.date32()),
    "decimal": pa.array([Decimal(10**70 + at) for at in range(N)], pa.decimal256(76, 0)),
}


@pytest.mark.parametrize("odd", ODD_COLUMNS)
def test_an_odd_column_stops_no_job(tmp_path, odd):
    for name, frame in (
        ("n", TABLE["node", "size"]),
        ("e", GOOD[:N]),
        ("l", pl.DataFrame({"node": range(N), "label": TRUTH})),
    ):
        pq.write_table(
            frame.to_arrow().append_column("spare", ODD_COLUMNS[odd]), tmp_path / f"{name}.parquet"
        )
    assert accuracy(suffuse.classify(GOOD, LABELS, attributes=tmp_path / "n.parquet", quick=True)) > 0.95
    assert suffuse.read_edges(tmp_path / "e.parquet").n_events == N
    assert len(suffuse.read_labels(tmp_path / "l.parquet")) == N


def test_a_frame_with_a_column_of_bytes():
    table = TABLE["node", "size"].to_pandas().assign(blob=ODD_COLUMNS["bytes"].to_pylist())
    for frame in (table, pl.from_pandas(table)):
        assert accuracy(suffuse.classify(GOOD, LABELS, attributes=frame, quick=True)) > 0.95


def test_merged_cells_have_their_value_in_each_row(tmp_path):
    labels = LABELS.sort("label").to_pandas().assign(note="seen").set_index(["label", "node"])
    labels.to_excel(tmp_path / "l.xlsx")
    assert len(suffuse.read_labels(tmp_path / "l.xlsx")) == 90


def cells_with(**representations):
    names = np.array(["B", "NK/T", "T"])[TRUTH]
    obs = pd.DataFrame(
        {"kind": np.where(np.arange(N) < 90, names, None)}, index=[f"c{at}" for at in range(N)]
    )
    return anndata.AnnData(obs=obs, obsm=representations)


SIGNAL, BATCH = 4 * np.eye(3)[TRUTH] + RNG.normal(size=(N, 3)), RNG.normal(size=(N, 3))


def share_right(result):
    return np.mean(result.to_frame()["label"].to_numpy() == np.array(["B", "NK/T", "T"])[TRUTH])


@pytest.mark.parametrize("name", ["X_pca_harmony", "X_scVI", "pca"])
def test_the_representation_that_the_neighbours_were_built_on(name):
    cells = cells_with(**{name: SIGNAL}, **({"X_pca": BATCH} if "harmony" in name else {}))
    cells.obsp["own_connectivities"] = kneighbors_graph(SIGNAL, 10)
    cells.uns["own"] = {"connectivities_key": "own_connectivities", "params": {"use_rep": name}}
    assert share_right(suffuse.classify(cells, label_column="kind")) > 0.95


def test_cells_are_written_however_they_came(tmp_path):
    cells = cells_with(X_pca=SIGNAL)
    cells = anndata.AnnData(SIGNAL, cells.obs, obsm={"X_pca": SIGNAL})
    cells.obs["barcode"], cells.obs.index.name = cells.obs_names, "barcode"
    cells.write_h5ad(tmp_path / "c.h5ad")
    backed = anndata.read_h5ad(tmp_path / "c.h5ad", backed="r")
    result = suffuse.classify(backed, label_column="kind")
    joined = result.join(backed)
    joined.obs["predicted"] = "stale"
    again = result.join(joined)
    again.write_h5ad(tmp_path / "out.h5ad")
    assert set(anndata.read_h5ad(tmp_path / "out.h5ad").obs["predicted"]) == {"B", "NK/T", "T"}
