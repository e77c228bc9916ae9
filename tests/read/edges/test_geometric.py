"""PyTorch Geometric, with the real library."""

import numpy as np
import pytest
from samples import large_planted

import suffuse

pytestmark = pytest.mark.slow
GRAPH, TRUTH = large_planted(600, 3, degree=12)
ENDS = np.array(GRAPH.to_scipy().nonzero())
LABELS = {node: int(TRUTH[node]) for node in range(60)}
VECTORS = (np.eye(3)[TRUTH] + np.random.default_rng(0).integers(3, size=(600, 3))).astype(np.float32)


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch", reason="PyTorch is not installed")


@pytest.fixture
def data(torch):
    module = pytest.importorskip("torch_geometric.data", reason="PyTorch Geometric is not installed")
    return module.Data(x=torch.tensor(VECTORS), edge_index=torch.tensor(ENDS), y=torch.tensor(TRUTH))


def test_tensors_serve_as_labels_ids_and_examples(torch, data):
    expected, shown = suffuse.classify(GRAPH, LABELS).to_frame(), torch.arange(60)
    for labels in (dict(zip(shown, data.y[shown], strict=True)), data.y.where(torch.arange(600) < 60, -1)):
        assert (result := suffuse.classify(data, labels)).to_frame().equals(expected)
    assert suffuse.classify(data.edge_index, LABELS).to_frame().equals(expected)
    assert result.explain(torch.tensor(99)).equals(result.explain(99))
    assert suffuse.find(data, shown[::3]).top(9).equals(suffuse.find(GRAPH, range(0, 60, 3)).top(9))
    assert suffuse.rank(data, shown[:2]).top(9).equals(suffuse.rank(GRAPH, [0, 1]).top(9))


@pytest.mark.parametrize("name", ["weight", "edge_weight"])
def test_weights(torch, data, name):
    data[name] = torch.tensor(1.0 + ENDS.sum(axis=0) % 2, requires_grad=True)
    assert suffuse.info(data)["weighted"]


def test_every_form_of_x(torch, data):
    expected = suffuse.classify(GRAPH, LABELS, attributes=VECTORS).scores
    for dense in (data, data.x, data.x.bfloat16()):
        np.testing.assert_array_equal(suffuse.classify(data, LABELS, attributes=dense).scores, expected)
    for sparse in (data.x.to_sparse(), data.x.to_sparse_csr()):
        assert suffuse.classify(data, LABELS, attributes=sparse).attribute_kinds == {
            "3 columns": "counts, weighted by tf-idf"
        }


def test_an_index_past_the_nodes(data):
    data.num_nodes = 3
    with pytest.raises(suffuse.InputError, match="outside 0 to 2"):
        suffuse.info(data)
