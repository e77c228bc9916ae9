"""An AnnData holds the graph, the attributes and the labels."""

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import kneighbors_graph

import suffuse

anndata = pytest.importorskip("anndata")
RNG = np.random.default_rng(0)
TYPES = np.array(["B", "NK", "T"])[np.arange(450) % 3]
POINTS = RNG.normal(4 * np.eye(8)[np.arange(450) % 3])
IS_SHOWN = np.arange(450) < 150


def make(*, linked=True, shown=IS_SHOWN):
    obs = pd.DataFrame(
        {"cell_type": pd.Categorical(np.where(shown, TYPES, None))}, [f"c{449 - at}" for at in range(450)]
    )
    obs["size"], obs["is_b"] = np.where(shown, POINTS[:, 0], np.nan), shown & (TYPES == "B")
    links = {"connectivities": kneighbors_graph(POINTS, 10)} if linked else {}
    return anndata.AnnData(RNG.random((450, 5)), obs, obsm={"X_pca": POINTS}, obsp=links, uns={"kept": "yes"})


@pytest.mark.parametrize("linked", [True, False])
def test_types_are_transferred(linked):
    cells = make(linked=linked)
    result = suffuse.classify(cells, "cell_type")
    assert result.nodes == list(cells.obs_names)
    assert (result.join(cells).obs["predicted"] == TYPES).mean() > 0.97
    assert "predicted" not in cells.obs


@pytest.mark.filterwarnings("ignore:The labelled nodes are unlike")
def test_a_new_type_is_unfamiliar():
    obs = suffuse.classify(make(shown=IS_SHOWN & (TYPES != "NK")), "cell_type").join().obs
    assert ((obs["status"] == "unfamiliar") == (TYPES == "NK")).mean() > 0.93


def test_the_other_tasks():
    cells = make()
    assert suffuse.regress(cells, "size").estimate.r2 > 0.8
    assert set(cells.obs_names[TYPES == "B"]) >= set(suffuse.find(cells, "is_b").top(50)["node"])
    assert len(suffuse.suggest(cells, "cell_type", 5).nodes) == 5
    assert len(suffuse.audit(cells, "cell_type").to_frame()) == 150


def test_file_to_file(run, tmp_path):
    (cells := make()).write_h5ad(path := tmp_path / "cells.h5ad")
    done = run(
        "classify",
        path,
        "--label-column",
        "cell_type",
        "-o",
        out := tmp_path / "out.h5ad",
        "--save",
        tmp_path / "m.npz",
    )
    assert done.status == 0, done.err
    back = anndata.read_h5ad(out)
    assert (back.uns["kept"], back.X.tolist()) == ("yes", cells.X.tolist())
    assert (back.obs["predicted"] == TYPES).mean() > 0.97
    assert [row["label"] for row in run("classify", path, "--load", tmp_path / "m.npz").rows] == list(
        back.obs["predicted"]
    )
    assert run("regress", path, "--value-column", "size", "-o", out).status == 0
    assert len(run("classify", path, "--label-column", "cell_type", "--join").rows) == 450


def test_what_is_missing_is_named():
    cells = make(linked=False)
    with pytest.raises(suffuse.InputError, match="no column 'kind'"):
        suffuse.classify(cells, "kind")
    del cells.obsm["X_pca"]
    with pytest.raises(suffuse.InputError, match=r"scanpy\.pp\.pca"):
        suffuse.classify(cells, "cell_type")
