"""Labels that are not drawn at random, and which nodes to label next. Figures are percentages."""

import harness

import warnings

import numpy as np
import polars as pl
import scipy.sparse as sp
from attributed import Data
from scipy.sparse.csgraph import breadth_first_order, connected_components

import suffuse

HONESTY_GRAPHS = ("cora", "pubmed", "lastfm-asia", "attributed/amazon-photo")
SUGGEST_GRAPHS = ("cora", "citeseer", "pubmed", "lastfm-asia", "email-eu-core", "attributed/amazon-photo")


def largest_component(name):
    """Its graph, with nodes numbered from 0, and their classes; -1 where unknown."""
    if name.startswith("planted/"):
        matrix, classes = harness.planted(6000, 3000 * int(name.partition("/")[2]), 5)
    elif name.startswith("attributed/"):
        data = Data.load(name.partition("/")[2])
        matrix, classes = data.matrix, data.classes
    else:
        graph = harness.load_graph(name)
        indicator = harness.load_indicator(name, graph)
        matrix, classes = graph.to_scipy(), np.where(indicator.any(axis=1), indicator.argmax(axis=1), -1)
    components = connected_components(matrix)[1]
    kept = np.flatnonzero(components == np.bincount(components).argmax())
    return suffuse.Graph.from_scipy(matrix[kept][:, kept]), classes[kept]


def labels_at(classes, rows):
    return {int(row): int(classes[row]) for row in rows if classes[row] >= 0}


def accuracy_of(result, classes, left_out=("given",)):
    table = result.to_frame()
    judged = ~table["status"].is_in(left_out).to_numpy() & (classes >= 0)
    return 100 * (table["label"].fill_null(-1).to_numpy() == classes)[judged].mean()


def at_random(graph, classes, count, rng):
    return rng.choice(graph.n_nodes, count, replace=False)


def hubs(graph, classes, count, rng):
    return rng.choice(np.argsort(-graph.adjacency.degrees, kind="stable")[:300], count, replace=False)


def region(graph, classes, count, rng):
    order = breadth_first_order(graph.to_scipy(), rng.integers(graph.n_nodes), return_predecessors=False)
    return rng.choice(order[: graph.n_nodes // 5], count, replace=False)


def links(graph, classes, count, rng):
    """For each class, the members that lie nearest to one of them."""
    groups = [np.flatnonzero(classes == each) for each in np.unique(classes[classes >= 0])]
    orders = (
        breadth_first_order(graph.to_scipy(), rng.choice(each), return_predecessors=False) for each in groups
    )
    return np.concatenate(
        [order[classes[order] == classes[order[0]]][: count // len(groups)] for order in orders]
    )


def snowball(graph, classes, count, rng):
    """All the nodes that lie nearest to one."""
    return breadth_first_order(graph.to_scipy(), rng.integers(graph.n_nodes), return_predecessors=False)[
        :count
    ]


def suggested(graph, classes, count, rng):
    """Ten at random, and then rounds of twenty."""
    rows = at_random(graph, classes, 10, rng).tolist()
    while len(rows) < count:
        rows += suffuse.suggest(graph, labels_at(classes, rows), top=min(20, count - len(rows))).nodes
    return rows


def honesty():
    """The mean absolute error of the stated accuracy, with 200 labels, in five draws on each of four graphs.

    It speaks of the predicted nodes, so the share that is set aside as unfamiliar stands beside it.
    """
    jobs = [largest_component(name) for name in HONESTY_GRAPHS]

    def run(graph, classes, draw, trial):
        result = suffuse.classify(
            graph, labels_at(classes, draw(graph, classes, 200, np.random.default_rng(trial)))
        )
        truth, estimate = accuracy_of(result, classes, ("given", "unfamiliar")), result.estimate
        aside = 100 * (result.to_frame()["status"] == "unfamiliar").mean()
        errors = [abs(100 * each - truth) for each in (estimate.accuracy, estimate.expected_accuracy)]
        margin = 100 * estimate.margin
        return aside, *errors, margin, errors[1] <= margin, not estimate.representative

    def row(draw):
        runs = np.array([run(*job, draw, trial) for job in jobs for trial in range(5)])
        return (
            draw.__name__,
            *(f"{each:.1f}" for each in runs[:, :4].mean(axis=0)),
            *(f"{each:.0f} of {len(runs)}" for each in runs[:, 4:].sum(axis=0)),
        )

    harness.table(
        ["Labels", "Set aside", "Cross-validated", "Expected", "Margin", "Within it", "Warned"],
        map(row, (at_random, hubs, region, links, snowball, suggested)),
    )


def find():
    """How often `find` warns that its examples lie together: 20 members of each of a graph's first ten classes."""

    def warned(graph, rows):
        with warnings.catch_warnings(record=True, action="always") as caught:
            suffuse.find(graph, rows, quick=True)
        return any("lie together" in str(each.message) for each in caught)

    def row(name):
        graph, classes = largest_component(name)
        rng, found = np.random.default_rng(0), []
        linked = links(graph, classes, 20 * len(np.unique(classes[classes >= 0])), rng)
        for each in np.flatnonzero(np.bincount(classes[classes >= 0]) >= 40)[:10]:
            drawn = rng.choice(np.flatnonzero(classes == each), 20, replace=False)
            found.append([warned(graph, rows) for rows in (drawn, linked[classes[linked] == each])])
        return name, *(f"{count} of {len(found)}" for count in np.sum(found, axis=0))

    harness.table(["Graph", "At random", "By links"], map(row, SUGGEST_GRAPHS))


def case_notes():
    """Three noisy numbers about the class, filled only for the labelled nodes."""

    def row(name):
        graph, classes = largest_component(name)
        rng = np.random.default_rng(0)
        shown = at_random(graph, classes, 300, rng)
        notes = {f"note {at}": classes[shown] + rng.normal(0, 0.5, len(shown)) for at in range(3)}
        tables = (None, pl.DataFrame({"node": shown, **notes}))
        alone, both = (suffuse.classify(graph, labels_at(classes, shown), attributes=each) for each in tables)
        return (
            name,
            accuracy_of(alone, classes),
            accuracy_of(both, classes),
            100 * both.estimate.expected_accuracy,
        )

    harness.table(["Graph", "Graph alone", "With the notes", "Stated"], map(row, HONESTY_GRAPHS))


def path():
    """100,000 nodes in a row, with 300 random labels: most nodes lie beyond any walk."""
    count = 100_000
    graph = suffuse.Graph.from_scipy(sp.diags_array([np.ones(count - 1)] * 2, offsets=[1, -1]).tocsr())

    def run(classes, trial):
        shown = at_random(graph, classes, 300, np.random.default_rng(trial))
        result = suffuse.classify(graph, labels_at(classes, shown))
        return 100 * result.estimate.expected_accuracy, accuracy_of(result, classes)

    def row(length):
        expected, truth = np.array([run(np.arange(count) // length % 2, trial) for trial in range(10)]).T
        return f"{length:,}", expected.mean(), truth.mean(), np.abs(expected - truth).mean()

    header = ["Nodes in a run of one class", "Expected", "True", "Mean absolute error"]
    harness.table(header, map(row, (100, 300, 1_000, 50_000)))


def suggest():
    """Accuracy on the unlabelled nodes, as the mean of eight trials."""

    def row(name):
        graph, classes = largest_component(name)

        def mean(draw, count):
            draws = (draw(graph, classes, count, np.random.default_rng(trial)) for trial in range(8))
            return np.mean(
                [accuracy_of(suffuse.classify(graph, labels_at(classes, rows)), classes) for rows in draws]
            )

        return [mean(at_random, 90), mean(suggested, 90), mean(at_random, 180)]

    found = {name: row(name) for name in SUGGEST_GRAPHS}
    found["Mean"] = np.mean(list(found.values()), axis=0)
    rows = ((name, *(f"{each:.1f}" for each in figures)) for name, figures in found.items())
    harness.table(["Graph", "90 at random", "90 by suggest", "180 at random"], rows)


def speed():
    """A batch of 20 against `classify`, both from a matrix."""

    def row(name, matrix, labels):
        usual = harness.timed(lambda: suffuse.classify(matrix, labels).to_frame())[0]
        ours, nodes = harness.timed(lambda: suffuse.suggest(matrix, labels).nodes)
        assert len(set(nodes) - set(labels)) == 20
        return name, ours, usual, ours / usual

    (graph, classes), (matrix, truth) = largest_component("pubmed"), harness.planted()
    shown = at_random(graph, classes, 90, np.random.default_rng(0))
    jobs = (
        ("pubmed", graph.to_scipy(), labels_at(classes, shown)),
        ("planted", matrix, labels_at(truth, range(10_000))),
    )
    harness.table(["Graph", "suggest, s", "classify, s", "Ratio"], (row(*job) for job in jobs))


if __name__ == "__main__":
    harness.main(honesty, find, case_notes, path, suggest, speed)
