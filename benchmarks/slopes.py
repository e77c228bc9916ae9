"""Fits `SLOPES` in `learn/corrections.py`: how the odds of being right move where labels are biased.

No job's own labels can teach that, so they come from biased draws on these graphs. `bias.py honesty` checks them on
other draws, and on a graph that is not used here.
"""

import harness

import bias
import numpy as np

import suffuse
from suffuse.engine.logistic import fit_logistic

GRAPHS = ("cora", "citeseer", "pubmed", "lastfm-asia", "attributed/coauthor-cs", "planted/5", "planted/8")
NODES = 1000  # of each run, so that every run counts alike


def examples(graph, classes, draw, count, trial):
    """Of a run whose labels were judged biased: the terms, the log odds before them, and which nodes are right."""
    rng = np.random.default_rng(100 + trial)
    run = suffuse.classify(graph, bias.labels_at(classes, draw(graph, classes, count, rng)))._prediction
    if run.bias.representative:
        return None
    rows = rng.choice(run.sample[run.origins[run.sample] == run.sample], NODES)
    scores, places = run.scores_at(rows), run.places(rows)
    logits, names = run.confidence.logits(scores, places), np.unique(classes[run.labelled.rows])
    terms = run.confidence.shift.terms(logits, places.positive_degrees, places.label_density)
    return (
        np.column_stack(np.broadcast_arrays(*terms)),
        logits,
        1.0 * (names[scores.argmax(axis=1)] == classes[rows]),
    )


def all_examples():
    draws = (bias.hubs, bias.region, bias.links, bias.snowball, bias.suggested)
    for graph, classes in map(bias.largest_component, GRAPHS):
        runs = (
            examples(graph, classes, draw, count, trial)
            for draw in draws
            for trial, count in enumerate((70, 140, 280) * (1 if draw is bias.suggested else 2))
        )
        yield [each for each in runs if each is not None]


def slopes():
    terms, logits, right = map(
        np.concatenate, zip(*(run for runs in all_examples() for run in runs), strict=True)
    )
    print(np.round(fit_logistic(terms, right, logits, 10.0), 2).tolist())


if __name__ == "__main__":
    harness.main(slopes)
