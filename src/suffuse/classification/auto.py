"""The default method: AdaDIF, corrected by other evidence as far as left-out labels support it.

One softmax, with weights that all classes share, combines the features of `evidence`. It is compared with AdaDIF on
labels that neither saw, and trusted in step with the significance of its gain. With no trust, the scores are
AdaDIF's shares.
"""

import numpy as np

from suffuse.classification import adadif, fixed
from suffuse.classification.evidence import ANCHOR_FEATURES, PRIOR_FEATURE, Evidence, step_mixes
from suffuse.classification.fits import Fit, HeldOut
from suffuse.classification.left_out import ENOUGH_HELD_OUT, leave_out, mixed_blocks
from suffuse.classification.settings import Settings
from suffuse.engine.arrays import Floats, Mask, nonzero_rows, row_shares
from suffuse.engine.dense import row_chunks, serial_blas
from suffuse.engine.logistic import SoftmaxFit, fit_softmax, softmax
from suffuse.engine.operator import Operator
from suffuse.engine.scratch import large_empty, release, windows
from suffuse.engine.threads import run_tasks
from suffuse.evaluation.labelled import LabelledRows

_RIDGE, _ANCHOR_RIDGE = 6.0, 0.1
_NO_TRUST, _FULL_TRUST = 2.5, 5.0  # the gain in log-likelihood, in standard errors
_LONE_DAMPING = 0.95
_BALANCE = 0.75  # the power of the class sizes that `balanced` divides by
_LARGE_GRAPH = 2**22  # entries; beyond it, only `ENOUGH_HELD_OUT` labels are left out
_MOST_CELLS = 2**20
_CELLS_AT_ONCE = 2**15
_CHUNKS_RESIDENT = 32


def _combine(features: Floats, truth: Mask) -> tuple[SoftmaxFit, float]:
    """Weights between AdaDIF's and the fitted ones, and how far they are from the former."""
    start, ridge = np.eye(len(features))[0], np.full(len(features), _RIDGE)
    ridge[0] = _ANCHOR_RIDGE
    features, counts = features.astype(np.float64), truth.astype(np.float64)
    full = fit_softmax(features, counts, start, ridge)
    plain = slice(ANCHOR_FEATURES)
    anchor = fit_softmax(features[plain], counts, start[plain], np.full(ANCHOR_FEATURES, _ANCHOR_RIDGE))
    likelihoods = [
        (counts * np.log(softmax(np.einsum("frc,rf->rc", used, each.left_out)) + 1e-3)).sum(axis=1)
        for used, each in ((features, full), (features[plain], anchor))
    ]
    gains = likelihoods[0] - likelihoods[1]
    significance = gains.sum() / np.sqrt((gains**2).sum() + 1e-12)
    trust = float(np.interp(significance, [_NO_TRUST, _FULL_TRUST], [0, 1]))
    return SoftmaxFit(start + trust * (full.weights - start), start + trust * (full.left_out - start)), trust


def _chances(logits: Floats, reached: Mask, labelled_classes: Mask) -> Floats:
    return softmax(np.where(labelled_classes, logits, -np.inf)) * reached[:, None]


def _score_all(
    operator: Operator, labelled: LabelledRows, mixes: Floats, evidence: Evidence, weights: Floats
) -> Floats:
    blocks, present = mixed_blocks(operator, labelled, mixes), labelled.class_sizes > 0
    scores = large_empty((operator.n_nodes, labelled.n_classes))

    def score(rows: slice) -> None:
        densities = np.stack([block[rows, : labelled.n_classes] for block in blocks])
        features = evidence.features(rows, densities)
        logits = np.tensordot(weights.astype(features.dtype), features, 1)
        scores[rows] = _chances(logits, nonzero_rows(densities[-1]), present)

    chunks = row_chunks(operator.n_nodes, max(64, _CELLS_AT_ONCE // labelled.n_classes))
    for start in range(0, len(chunks), _CHUNKS_RESIDENT):
        run_tasks(score, chunks[start : start + _CHUNKS_RESIDENT])
        for array in (scores, *blocks):
            release(array)
    return scores


def _as_shares(scores: Floats) -> Floats:
    for rows in windows(scores):
        scores[rows] = row_shares(scores[rows])
    return scores


def fit(operator: Operator, labelled: LabelledRows, settings: Settings, seed: int) -> Fit:
    if not labelled.in_company.any():
        # With one label a class, AdaDIF could only learn to walk back to it.
        plain = fixed.fit(operator, labelled, Settings("ppr", settings.steps, damping=_LONE_DAMPING), seed)
        return Fit(_as_shares(plain.scores), plain.step_weights, trust=0.0)
    step_weights, landings = adadif.learn(operator, labelled, settings)
    mixes = step_mixes(step_weights)
    enough = ENOUGH_HELD_OUT if operator.n_entries > _LARGE_GRAPH else np.inf
    left_out = leave_out(operator, labelled, mixes, seed, enough)
    usable = nonzero_rows(left_out.densities[-1]) & np.isin(
        left_out.labelled.rows, labelled.rows[labelled.in_company]
    )
    kept = np.flatnonzero(usable)
    kept = kept[:: 1 + len(kept) * labelled.n_classes // _MOST_CELLS]
    held = left_out.labelled.take(kept)
    with serial_blas():
        evidence = Evidence(operator, labelled, left_out, seed)
        features = evidence.left_out_features[:, kept]
        combined, trust = _combine(features, held.indicator)
        if not trust:
            held_out = HeldOut(held, row_shares(left_out.densities[0, kept]))
            return Fit(_as_shares(landings.mix(step_weights)), step_weights, held_out=held_out, trust=trust)
        del landings
        shift = np.eye(len(features))[PRIOR_FEATURE] * _BALANCE * trust * bool(settings.balanced)
        scores = _score_all(operator, labelled, mixes, evidence, combined.weights - shift)
    logits = np.einsum("frc,rf->rc", features, combined.left_out - shift)
    held_out = HeldOut(held, _chances(logits, usable[kept], labelled.class_sizes > 0))
    return Fit(scores, step_weights, held_out=held_out, trust=trust)
