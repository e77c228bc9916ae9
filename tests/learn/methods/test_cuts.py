import numpy as np
import oracles
import pytest
from samples import first_labels, planted
from sklearn.semi_supervised import LabelPropagation, LabelSpreading

import suffuse

MATRIX, TRUTH = planted(45, weighted=True)
MATRIX /= MATRIX[MATRIX > 0].mean()
LABELS, DEGREES, ALPHA = first_labels(TRUTH, 8), MATRIX.sum(axis=0), 1 / 0.99 - 1
SEEDS = oracles.seed_columns(45, LABELS)


def terminals(method, own):
    others = SEEDS.sum(axis=1) - own
    return {
        "zhou": (ALPHA * own, ALPHA * (DEGREES - own)),
        "andersen-lang": (ALPHA * DEGREES * own, ALPHA * DEGREES * (1 - own)),
        "joachims": (own, others),
        "harmonic": (np.where(own, np.inf, 0), np.where(others, np.inf, 0)),
    }[method]


@pytest.mark.parametrize("method", ["zhou", "andersen-lang", "joachims", "harmonic"])
def test_each_method_is_the_minorant_of_its_source_sink_graph(method):
    result = suffuse.classify(MATRIX, LABELS, method=method)
    for label, own in enumerate(SEEDS.T):
        network, (source, sink) = result.cut_graph(label), terminals(method, own)
        np.testing.assert_allclose([network.source, network.sink], [source, sink])
        source, sink = np.minimum(source, 1e12), np.minimum(sink, 1e12)
        expected = np.linalg.solve(np.diag(DEGREES + source + sink) - MATRIX, source)
        np.testing.assert_allclose(network.minorant(), expected, atol=1e-8)
        scale = ALPHA if method in ("zhou", "andersen-lang") else 1
        np.testing.assert_allclose(scale * result.scores[:, label], expected, atol=1e-8)
    if scale == 1:
        np.testing.assert_allclose(result.scores.sum(axis=1), 1)


def fitted(estimator, **options):
    targets = np.where(np.arange(45) < 8, TRUTH, -1)
    model = estimator(kernel=lambda *_: MATRIX.copy(), tol=1e-13, max_iter=100_000, **options)
    return model.fit(np.zeros((45, 1)), targets).label_distributions_


def test_scikit_learn_agrees():
    np.testing.assert_allclose(
        suffuse.classify(MATRIX, LABELS, method="harmonic").scores, fitted(LabelPropagation), atol=1e-8
    )
    singles = suffuse.classify(MATRIX, {node: node for node in LABELS}, method="zhou").scores
    spread = singles @ (np.sqrt(DEGREES)[:, None] * SEEDS)[:8]
    np.testing.assert_allclose(
        spread / spread.sum(axis=1, keepdims=True), fitted(LabelSpreading, alpha=0.99), atol=1e-8
    )


def test_zhou_by_push_errs_from_below_within_its_bound():
    exact, pushed = (suffuse.classify(MATRIX, LABELS, method="zhou", tau=tau).scores for tau in (None, 1e-7))
    assert 0 < (exact - pushed).min() <= (exact - pushed).max() <= 3 * 1.1e-7 / 0.01 / ALPHA


def test_rank_rounding_takes_the_class_of_best_rank():
    result = suffuse.classify(MATRIX, LABELS, method="andersen-lang", rounding="rank")
    ranks = (result.scores[None] > result.scores[:, None]).sum(axis=1)
    assert result.to_frame()["label"][8:].to_list() == ranks.argmin(axis=1)[8:].tolist()
    assert (ranks.argmin(axis=1) != result.scores.argmax(axis=1)).any()
