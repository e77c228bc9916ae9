"""Every `Walk` against dense matrices."""

import numpy as np
import pytest
from samples import planted

import suffuse
from suffuse.engine.operator import Seeds
from suffuse.engine.rows import NodeColumns

MATRIX = planted(60, weighted=True)[0]
DEGREES = MATRIX.sum(axis=1) / MATRIX[MATRIX > 0].mean()
STEP = MATRIX / MATRIX.sum(axis=1, keepdims=True)
ROWS = np.random.default_rng(0).permutation(60)
SEEDS = Seeds.uniform(np.array([0, 31, 59, 7]), np.array([0, 0, 1, 2]), 3)
START = np.zeros((60, 3))
START[SEEDS.rows, SEEDS.columns] = SEEDS.masses / DEGREES[SEEDS.rows]


@pytest.fixture(scope="module", params=["threads", pytest.param("dask", marks=pytest.mark.slow)])
def walk(request, tmp_path_factory):
    graph = suffuse.Graph.from_scipy(MATRIX)
    if request.param == "threads":
        return graph.operator
    suffuse.write_graph(graph, path := tmp_path_factory.mktemp("walk") / "edges.parquet")
    return suffuse.read_graph(path, client=request.getfixturevalue("client")).operator


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-7)


def test_sizes_and_degrees(walk):
    assert (walk.n_nodes, walk.n_entries) == (60, np.count_nonzero(MATRIX))
    assert walk.empty(3).shape[1] >= 3
    assert_close(walk.volume, DEGREES.sum())
    assert_close(walk.degrees_of(ROWS), DEGREES[ROWS])


def test_steps_recurrences_and_moments(walk):
    source, target, total = walk.seed(SEEDS), walk.empty(3), walk.zeros(3)
    moments = walk.step(source, target, moments=True)
    once = STEP @ START
    assert_close(moments[:, :3], [DEGREES @ (START * once), DEGREES @ once**2])
    walk.step(target, source, gain=2, recall=-1, total=total, share=0.5)
    walk.accumulate(total, target, np.array([1.0, 2, 3]), keep=2.0)
    assert_close(walk.gather(total, ROWS, 3), (2 * STEP @ once - START + once * [1, 2, 3])[ROWS])


def test_the_stationary_part_comes_out_and_goes_back(walk):
    stationary = walk.stationary(SEEDS)
    assert_close(stationary.at(walk.components_of(ROWS)), np.full((60, 3), 1 / DEGREES.sum()))
    block = walk.seed(SEEDS, minus=stationary)
    assert_close(walk.masses(block, 3, plus=stationary)[ROWS], (START * DEGREES[:, None])[ROWS])


def test_rows_are_mapped_where_the_blocks_are(walk):
    columns = {
        "seeds": NodeColumns(walk.seed(SEEDS), 3),
        "roots": NodeColumns(
            walk.map_block(lambda rows: np.sqrt(rows["degree"]), {"degree": walk.degree_column()}, 1), 1
        ),
        "counts": walk.derived("counts", lambda whole: 1.0 * np.diff(whole.adjacency.indptr)[:, None]),
    }
    found = walk.map_rows(lambda rows: rows["seeds"] * rows["roots"] + rows["counts"], columns, 3)
    expected = START * np.sqrt(DEGREES)[:, None] + np.count_nonzero(MATRIX, axis=1)[:, None]
    assert_close(found[ROWS], expected[ROWS])
    assert walk.derived("counts", lambda _: pytest.fail("computed twice")) is columns["counts"]
