"""A saved model on nodes that it never saw, beside a new fit."""

import harness

import numpy as np
import polars as pl
import real_jobs
from attributed import Data

import suffuse

MODEL = harness.OUTPUT / "model.npz"


def _without(data, kept):
    """The edges among the kept nodes, and their attributes. A matrix goes by position, so its nodes are renumbered."""
    attributes = None if data.attributes is None else data.attributes[kept]
    if isinstance(attributes, pl.DataFrame):
        attributes = attributes.with_columns(node=np.arange(len(kept)))
    return Data(data.matrix[kept][:, kept], attributes, data.classes[kept])


def _new_and_refitted(data, trial):
    order = np.random.default_rng(100 + trial).permutation(len(data.classes))
    new, kept = order[: len(order) // 10], np.sort(order[len(order) // 10 :])
    smaller = _without(data, kept)
    shown = smaller.split(0.1, trial)[0]
    smaller.classify(shown).save(MODEL)
    applied = suffuse.load_model(MODEL).predict(data.matrix, data.labels(kept[shown]), data.attributes)
    judged = new[data.classes[new] >= 0]
    chances = np.zeros((2, len(data.classes), data.classes.max() + 1))  # A rare class may have no label.
    for own, result in zip(chances, (applied, data.classify(kept[shown])), strict=True):
        own[:, result.classes] = result.probabilities
    return [data.score(each, judged) for each in chances]


def grown():
    """Fitted without a random tenth of the nodes, with 10% labelled; accuracy on that tenth, in three trials."""
    jobs = {name: real_jobs.attributed(name) for name, amount in real_jobs.ATTRIBUTED if amount < 1}
    jobs |= {name: real_jobs.largest_component(name) for name in ("lastfm-asia", "chameleon")}
    found = {
        name: np.mean([_new_and_refitted(data, trial) for trial in range(3)], axis=0)
        for name, data in jobs.items()
    }
    found["Mean"] = np.mean(list(found.values()), axis=0)
    rows = (
        (name, f"{saved:.1f}", f"{refit:.1f}", f"{saved - refit:+.1f}")
        for name, (saved, refit) in found.items()
    )
    harness.table(["Graph", "Saved model", "New fit", "Difference"], rows)


def speed():
    data = real_jobs.attributed("pubmed")
    shown = data.split(0.1, 0)[0]
    fit, expected = harness.timed(lambda: data.classify(shown).to_frame())
    data.classify(shown).save(MODEL)
    applied, found = harness.timed(
        lambda: suffuse.load_model(MODEL).predict(data.matrix, None, data.attributes).to_frame()
    )
    assert found["label"].equals(expected["label"])
    harness.table(["classify, s", "Load and predict, s", "Ratio"], [(fit, applied, applied / fit)])


if __name__ == "__main__":
    harness.main(grown, speed)
