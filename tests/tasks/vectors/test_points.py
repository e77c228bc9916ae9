import io
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import labels_of, matrices, planted
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits

import suffuse

CLOUD = np.random.default_rng(0).standard_normal((40, 3)).round(3) + np.arange(40)[:, None] % 2 * 8
NAMES = [f"p{row:02}" for row in range(40)]
TEXT = "id,x,y,z\n" + "".join(f"{name},{x},{y},{z}\n" for name, (x, y, z) in zip(NAMES, CLOUD, strict=True))


def dense_graph(points, k, width=None):
    distances = cdist(points, points) + np.diag(np.full(len(points), np.inf))
    ordered = np.sort(distances, axis=1)
    near, widths = (
        distances <= ordered[:, [k - 1]],
        ordered[:, k // 2 - 1] if width is None else np.full(len(points), width),
    )
    return (near | near.T) * np.exp(-(distances**2) / np.outer(widths, widths))


@pytest.mark.parametrize("columns", [2, 30])
def test_graphs_match_a_dense_oracle(columns):
    points = np.random.default_rng(1).standard_normal((700, columns)) * np.linspace(1, 3, columns) + 1
    cases = [
        ({}, dense_graph(points, 6)),
        ({"width": 9.0}, dense_graph(points, 6, 9.0)),
        ({"weighting": "none"}, dense_graph(points, 6, 1e9) > 0),
        ({"metric": "cosine"}, dense_graph(points / np.linalg.norm(points, axis=1, keepdims=True), 6)),
        ({"standardize": True}, dense_graph(points / points.std(axis=0), 6)),
    ]
    for options, expected in cases:
        np.testing.assert_allclose(
            suffuse.knn_graph(points, 6, **options).to_scipy().toarray(), expected, atol=1e-8
        )


def test_the_digits_reference_value():
    graph = suffuse.knn_graph(load_digits().data, k=10)
    assert 1 - suffuse.eigenpairs(graph, 2, tol=1e-6)[0][1] == pytest.approx(0.00192, abs=1e-5)


def test_the_approximate_search_reports_its_true_recall_and_ignores_the_thread_count():
    rng = np.random.default_rng(0)
    points = np.tanh(rng.standard_normal((6000, 6)) @ rng.standard_normal((6, 80)))
    exact, rough, again = (
        suffuse.knn_graph(points, weighting="none", search=search, threads=threads)
        for search, threads in (("exact", 2), ("approximate", 1), ("approximate", 2))
    )
    assert exact.recall is None
    assert rough.recall > 0.9
    assert (exact.to_scipy() * rough.to_scipy()).nnz / exact.to_scipy().nnz == pytest.approx(
        rough.recall, abs=0.02
    )
    assert rough.to_frame().equals(again.to_frame())


@pytest.mark.parametrize("search", ["exact", "approximate"])
@pytest.mark.parametrize("equal", [8, 16])
def test_duplicate_points(equal, search):
    matrix = suffuse.knn_graph(
        np.vstack([np.zeros((equal, 3)), CLOUD[: 16 - equal]]), 3, search=search
    ).to_scipy()
    assert np.isfinite(matrix.data).all()
    assert not matrix.diagonal().any()
    assert np.diff(matrix.indptr).min() >= 3


@pytest.mark.parametrize("options", [{}, {"k": 1}, {"width": 1.0}])
@pytest.mark.parametrize("method", ["auto", "ppr", "harmonic", "zhou"])
def test_far_points_do_not_underflow(options, method):
    graph = suffuse.knn_graph([[0], [100], [150]], **options)
    assert labels_of(suffuse.classify(graph, {0: "X", 1: "Y"}, method=method))[2] == "Y"


def test_memory_is_linear_in_the_points():
    points = np.random.default_rng(0).random((100_000, 2))
    tracemalloc.start()
    graph = suffuse.knn_graph(points)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert graph.n_edges >= 500_000
    assert peak < 2000 * len(points)


@given(st.sampled_from([1e-30, 1e30]), st.randoms(use_true_random=False))
def test_units_and_row_order_change_nothing(unit, random):
    order = random.sample(range(40), 40)
    expected, found = suffuse.knn_graph(CLOUD), suffuse.knn_graph(CLOUD[order] * unit, ids=order)
    np.testing.assert_allclose(found.to_scipy().toarray(), expected.to_scipy().toarray(), atol=1e-9)


def test_every_format_gives_the_same_graph(tmp_path, write):
    frame = pl.read_csv(io.StringIO(TEXT))
    frame.write_parquet(tmp_path / "p.parquet")
    np.save(tmp_path / "p.npy", CLOUD)
    np.savez(tmp_path / "p.npz", X=CLOUD[::-1], ids=NAMES[::-1])
    texts = [
        TEXT,
        "Survey of 2024\n\n" + TEXT.upper().replace(",", ";").replace(".", ",").replace("\n", "\r\n"),
        TEXT.partition("\n")[2].replace(",", "  "),
        pd.DataFrame(CLOUD).to_csv(),
        pd.DataFrame(CLOUD).to_csv(index=False),
        TEXT.replace("x,y,z", "400.5,401.5,402.5"),
    ]
    files = [write(f"{number}.csv", text) for number, text in enumerate(texts)]
    for source in [frame, *files, *(tmp_path / f"p.{end}" for end in ("parquet", "npy", "npz"))]:
        np.testing.assert_allclose(
            suffuse.knn_graph(source).to_scipy().toarray(), dense_graph(CLOUD, 10), atol=1e-9
        )
    assert suffuse.knn_graph(files[0]).nodes == suffuse.knn_graph(tmp_path / "p.npz").nodes == NAMES
    assert not suffuse.read_points(tmp_path / "p.npy").values.flags.owndata


@pytest.mark.parametrize("cell", ["", "NaN", "n/a"])
def test_a_missing_value_names_its_row(run, write, cell):
    done = run("knn", write("p.csv", TEXT.replace(f"p02,{CLOUD[2, 0]}", f"p02,{cell}")))
    assert (done.status, "line 4" in done.err, "'x'" in done.err) == (2, True, True)


def test_bad_arrays_are_refused():
    for points, options, cause in [
        (np.where(np.arange(40)[:, None] == 17, np.nan, CLOUD), {}, "row 17, column 0: the value is missing"),
        (CLOUD * (np.arange(40)[:, None] != 5), {"metric": "cosine"}, "row 5"),
        (CLOUD, {"ids": ["a"] * 40}, "several rows have the id 'a'"),
        (CLOUD[0], {}, "two dimensions"),
        ([[1, 2], [3]], {}, "one length"),
    ]:
        with pytest.raises(suffuse.InputError, match=cause):
            suffuse.knn_graph(points, **options)


@given(matrices(), st.integers(1, 4))
def test_densifying_sums_the_powers(matrix, steps):
    expected = sum(np.linalg.matrix_power(matrix, step) for step in range(1, steps + 1)) * (
        1 - np.eye(len(matrix))
    )
    np.testing.assert_allclose(suffuse.densify(matrix, steps).to_scipy().toarray(), expected)


def test_densifying_keeps_the_heaviest_and_refuses_what_will_not_fit():
    matrix = planted(weighted=True)[0]
    full = suffuse.densify(matrix, 2).to_scipy().toarray()
    heavy = full >= np.sort(full, axis=1)[:, [-3]]
    np.testing.assert_allclose(
        suffuse.densify(matrix, 2, keep=3).to_scipy().toarray(), full * (heavy | heavy.T)
    )
    star = pl.DataFrame({"source": np.zeros(300_000, int), "target": np.arange(1, 300_001)})
    with pytest.raises(suffuse.InputError, match=r"about 45,000,\d+,\d+ edges"):
        suffuse.densify(star, 2)


def test_commands_take_points(run, write):
    points, labels = write("p.csv", TEXT), write("l.csv", "p00,even\np01,odd\np02,even\np03,odd\n")
    assert list(run("knn", points, "-k", 3, "--weighting", "none").rows[0]) == ["source", "target", "weight"]
    assert len(run("knn", points, "-k", 3, "--densify", 2).rows) > len(run("knn", points, "-k", 3).rows)
    assert [row["label"] for row in run("classify", "--points", points, labels).rows] == ["even", "odd"] * 20
    assert len(run("audit", points, labels, "--points").rows) == 4
    assert len(run("embed", "--points", points, "--method", "diffusion-map", "--dim", 2).rows) == 40
    assert "only with --points" in run("classify", points, labels, "-k", 3).err
    cells = ["Class", "even", "odd"] + [""] * 38
    inner = write(
        "both.csv", "".join(f"{line},{cell}\n" for line, cell in zip(TEXT.split(), cells, strict=True))
    )
    assert [row["label"] for row in run("classify", "--points", inner).rows] == ["even", "odd"] * 20


@pytest.mark.parametrize("above", ["sep=,", "Details,Values,"])
def test_rows_above_a_header_of_points(write, above):
    points = suffuse.read_points(write("points.csv", f"{above}\nid,height,width\na,1.5,2\nb,3,4\n"))
    assert (points.nodes, points.values.tolist()) == (["a", "b"], [[1.5, 2], [3, 4]])
