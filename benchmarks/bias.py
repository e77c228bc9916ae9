"""Labels that are not drawn at random, and which nodes to label next. Figures are percentages."""

import harness

import warnings
from functools import cache

import numpy as np
import polars as pl
import scipy.sparse as sp
from attributed import Data
from scipy.sparse.csgraph import breadth_first_order, connected_components

import suffuse

HONESTY_GRAPHS = ("cora", "pubmed", "lastfm-asia", "attributed/amazon-photo")
SUGGEST_GRAPHS = ("cora", "citeseer", "pubmed", "lastfm-asia", "email-eu-core", "attributed/amazon-photo")


@cache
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


def by_class(graph, classes, count, rng):
    groups = [np.flatnonzero(classes == each) for each in np.unique(classes[classes >= 0])]
    return np.concatenate([rng.permutation(each)[: count // len(groups)] for each in groups])


def in_groups(graph, classes, count, rng):
    """Random nodes, each with its three nearest classmates."""
    matrix, starts = graph.to_scipy(), at_random(graph, classes, count // 4, rng)
    orders = (breadth_first_order(matrix, each, return_predecessors=False) for each in starts)
    return np.unique(np.concatenate([order[classes[order] == classes[order[0]]][:4] for order in orders]))


def mostly_random(graph, classes, count, rng):
    return np.union1d(
        at_random(graph, classes, count - count // 10, rng), in_groups(graph, classes, count // 10, rng)
    )


def degree_squared(graph, classes, count, rng):
    weights = graph.adjacency.degrees**2
    return rng.choice(graph.n_nodes, count, replace=False, p=weights / weights.sum())


def suggested(graph, classes, count, rng):
    """Ten at random, and then rounds of twenty."""
    rows = at_random(graph, classes, 10, rng).tolist()
    while len(rows) < count:
        rows += suffuse.suggest(graph, labels_at(classes, rows), top=min(20, count - len(rows))).nodes
    return rows


FAIR = at_random, by_class, mostly_random
BIASED = hubs, degree_squared, region, snowball, in_groups, links


def runs(draw, check=0, attributes=False, **options):
    """Five draws of 200 labels on each graph. Each gives its estimate, and its table of the other nodes."""
    for name in ("cora", "citeseer", "pubmed", "amazon-photo") if attributes else HONESTY_GRAPHS:
        graph, classes = largest_component(f"attributed/{name}" if attributes else name)
        for trial in range(5):
            labels = labels_at(classes, draw(graph, classes, 200, np.random.default_rng(trial)))
            checked = (
                labels_at(classes, suffuse.suggest(graph, labels, check=check, seed=trial).nodes)
                if check
                else None
            )
            table = largest_attributes(name) if attributes else None
            result = suffuse.classify(graph, labels, attributes=table, checked=checked, **options)
            others = (
                result.to_frame()
                .with_columns(truth=classes)
                .filter(pl.col("status") != "given", pl.col("truth") >= 0)
            )
            yield result.estimate, others.with_columns(right=pl.col("label") == pl.col("truth"))


@cache
def largest_attributes(name):
    data = Data.load(name)
    components = connected_components(data.matrix)[1]
    return data.attributes[np.flatnonzero(components == np.bincount(components).argmax())]


def stated(draw, **options):
    figures, confident = [], []
    for estimate, table in runs(draw, **options):
        sure = table.drop_nulls("confidence")
        confident.append(
            [
                len(sure) / len(table),
                sure["confidence"].mean() - sure["right"].mean() if len(sure) else np.nan,
            ]
        )
        if estimate.expected_accuracy is not None:
            figures.append([abs(estimate.expected_accuracy - sure["right"].mean()), estimate.margin])
    errors, margins = 100 * np.array(figures).reshape(-1, 2).T
    shares, excess = 100 * np.array(confident).T
    means = (
        f"{np.nanmean(each):.1f}" if np.isfinite(each).any() else ""
        for each in (errors, margins, shares, excess)
    )
    return draw.__name__, len(errors), int((errors > margins).sum()), *means


STATED = [
    "Labels",
    "Figures of 20",
    "Missed",
    "Error",
    "Margin",
    "With a confidence",
    "Confidence less accuracy",
]


def honesty():
    harness.table(STATED, map(stated, (*FAIR, *BIASED, suggested)))


def with_attributes():
    harness.table(STATED, (stated(draw, attributes=True) for draw in (*FAIR, *BIASED)))


def checked():
    """The same, with a check of 100."""
    harness.table(STATED, (stated(draw, check=100) for draw in BIASED))


def precision():
    """A precision of 0.85, from a check of 300."""

    def row(draw):
        tables = [table for _, table in runs(draw, check=300, precision=0.85)]
        kept = [table.filter(status="predicted") for table in tables]
        met = sum(each.is_empty() or each["right"].mean() >= 0.85 for each in kept)
        return (
            draw.__name__,
            met,
            100 * np.mean([len(own) / len(table) for own, table in zip(kept, tables, strict=True)]),
        )

    harness.table(["Labels", "Met, of 20", "Kept"], map(row, BIASED))


def busiest():
    """amlsim to day 100, with 600 labels among its 3,000 busiest accounts: the first 1,000 of the list of frauds."""
    folder = harness.DATA / "events" / "amlsim"
    edges, nodes = (
        pl.read_csv(folder / "edges.csv.gz").filter(pl.col("time") < 100),
        pl.read_csv(folder / "nodes.csv.gz"),
    )
    truth = nodes.sort("node")["label"].to_numpy()
    counts = np.bincount(edges["source", "target"].to_numpy().ravel())
    fraud = min(set(truth), key=list(truth).count)

    def row(trial):
        shown = np.random.default_rng(trial).choice(
            np.argsort(-counts, kind="stable")[:3000], 600, replace=False
        )
        listed = suffuse.classify(edges, {int(each): truth[each] for each in shown}).review(fraud, 1000)
        sure = listed.drop_nulls("probability")
        return (
            trial,
            len(sure),
            f"{sure['probability'].sum():.0f}",
            *((truth[each["node"]] == fraud).sum() for each in (sure, listed)),
        )

    harness.table(
        ["Draw", "With a probability", "Their sum", "Frauds among those", "Frauds in all"],
        map(row, range(10)),
    )


def numbers():
    """200 known values from one region: R² beside a ridge's; and the coverage of the ranges after a check of 100."""
    import regress
    from sklearn.linear_model import RidgeCV
    from sklearn.metrics import r2_score
    from sklearn.preprocessing import scale

    def row(job):
        matrix, table, values = regress.load(*job)
        components = connected_components(matrix)[1]
        kept = np.flatnonzero((components == np.bincount(components).argmax()) & ~np.isnan(values))
        own = (
            table.toarray()
            if sp.issparse(table)
            else scale(
                np.nan_to_num(
                    np.asarray(table.drop("node") if isinstance(table, pl.DataFrame) else table, float)
                )
            )
        )
        columns, found = np.hstack([own, matrix @ own / matrix.sum(axis=1).reshape(-1, 1).clip(1)]), []
        for trial in range(5):
            rng = np.random.default_rng(trial)
            order = breadth_first_order(matrix, rng.choice(kept), return_predecessors=False)
            shown = rng.choice(order[np.isin(order, kept)][: len(kept) // 5], 200, replace=False)
            hidden, known = np.setdiff1d(kept, shown), dict(zip(shown.tolist(), values[shown], strict=True))
            ours = suffuse.regress(matrix, known, attributes=table).to_frame()["value"].to_numpy()
            ridge = RidgeCV(np.logspace(-2, 4, 13)).fit(columns[shown], values[shown]).predict(columns)
            check = rng.choice(hidden, 100, replace=False)
            ranges = suffuse.regress(
                matrix, known, attributes=table, checked=dict(zip(check.tolist(), values[check], strict=True))
            ).to_frame()
            covered = (ranges["low"].to_numpy() <= values) & (values <= ranges["high"].to_numpy())
            found.append(
                [
                    *(r2_score(values[hidden], each[hidden]) for each in (ours, ridge)),
                    covered[np.setdiff1d(hidden, check)].mean(),
                ]
            )
        return " ".join(job), *(100 * np.mean(found, axis=0))

    harness.table(
        ["Values", "regress", "Ridge", "Covered"],
        map(row, dict.fromkeys((name, column) for name, column, *_ in regress.JOBS)),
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
    harness.main(
        honesty, with_attributes, checked, precision, busiest, numbers, find, case_notes, path, suggest, speed
    )
