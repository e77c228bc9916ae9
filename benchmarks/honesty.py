"""Where the labels are silent: withheld classes, biased labels, rare classes and totals. Figures are percentages."""

import harness

import bias
import numpy as np
import polars as pl
from attributed import Data
from sklearn.metrics import roc_auc_score

import suffuse

WITH_ATTRIBUTES = ("cora", "pubmed", "amazon-photo", "coauthor-cs", "citeseer")


def jobs():
    """Each graph, its attributes and its classes."""
    for name in WITH_ATTRIBUTES:
        data = Data.load(name)
        yield suffuse.Graph.from_scipy(data.matrix), data.attributes, data.classes
    graph, classes = bias.largest_component("lastfm-asia")
    yield graph, None, classes
    for name in ("usps", "pendigits"):
        points = np.load(harness.DATA / name / "points.npz")
        yield suffuse.knn_graph(points["X"]), None, points["y"].astype(int)


def outcome(graph, attributes, classes, rows):
    """For the unlabelled nodes: their classes, flags and confidences; and the stated accuracy's error."""
    result = suffuse.classify(graph, bias.labels_at(classes, rows), attributes=attributes)
    table = (
        result.to_frame()
        .with_columns(truth=classes)
        .filter(pl.col("status") != "given", pl.col("truth") >= 0)
    )
    predicted = table.filter(status="predicted")
    stated = result.estimate.expected_accuracy
    error = np.nan if stated is None else abs(stated - (predicted["label"] == predicted["truth"]).mean())
    flagged = (table["status"] == "unfamiliar").to_numpy()
    return table["truth"].to_numpy(), flagged, table["confidence"].fill_null(0).to_numpy(), error


def withheld():
    """Each of the three largest classes in turn has no label, and a tenth of the other nodes have one."""
    rng, found = np.random.default_rng(1), []
    for graph, attributes, classes in jobs():
        for hidden in np.argsort(-np.bincount(classes[classes >= 0]))[:3]:
            others = np.flatnonzero(classes != hidden)
            truth, flagged, confidence, error = outcome(
                graph, attributes, classes, rng.choice(others, len(others) // 10, False)
            )
            own = truth == hidden
            found.append([flagged[own].mean(), flagged[~own].mean(), (confidence[own] > 0.8).mean(), error])
    header = [
        "Withheld: flagged",
        "Others: flagged",
        "Withheld: confidence over 0.8",
        "Error of the stated accuracy",
        "Stated",
    ]
    harness.table(
        header, [[*(100 * np.nanmean(found, axis=0)), f"{np.isfinite(found)[:, -1].sum()} of {len(found)}"]]
    )


def newcomers():
    """Bitcoin OTC, with undated labels up to a moment: the accounts that first appear after all of those."""
    folder = harness.DATA / "events" / "bitcoin-otc"
    edges, labels = (pl.read_csv(folder / name) for name in ("edges.csv.gz", "dated.csv.gz"))
    firsts = pl.concat(edges.select("time", node=end) for end in ("source", "target")).group_by("node").min()

    def row(share):
        known = labels.filter(pl.col("time") <= labels["time"].quantile(share)).drop("time")
        table = suffuse.classify(edges, known).to_frame().join(firsts, on="node")
        new = table.filter(pl.col("time") > table.filter(status="given")["time"].max())
        return f"{share:.0%}", 100 * (new["status"] == "unfamiliar").mean()

    demo = suffuse.classify(*suffuse.example_payments()).to_frame().filter(pl.col("status") != "given")
    rows = [
        *map(row, (0.4, 0.6, 0.8)),
        ("The demo's payments", 100 * (demo["status"] == "unfamiliar").mean()),
    ]
    harness.table(["Labels kept", "Flagged"], rows)


def rare():
    """A rare class's mean probability over its share of the unlabelled nodes, with 2,000 labels."""
    reddit, (pubmed, _) = Data.load("reddit"), bias.largest_component("pubmed")
    chance = 1 * (np.random.default_rng(0).random(pubmed.n_nodes) < 0.02)

    def top(graph, classes, count, rng):
        return rng.choice(
            np.argsort(-graph.adjacency.degrees, kind="stable")[: 2 * count], count, replace=False
        )

    def row(name, graph, attributes, classes, draw):
        rows, code = (
            draw(graph, classes, 2000, np.random.default_rng(0)),
            np.bincount(classes[classes >= 0]).argmin(),
        )
        others = np.setdiff1d(np.flatnonzero(classes >= 0), rows)
        share = (classes[others] == code).mean()
        results = (
            suffuse.classify(graph, bias.labels_at(classes, rows), attributes=attributes, base_rates=rates)
            for rates in (None, {int(code): share})
        )
        return f"{name}, {draw.__name__}", *(
            each.probabilities[others, code].mean() / share for each in results
        )

    real = "reddit", suffuse.Graph.from_scipy(reddit.matrix), reddit.attributes, reddit.classes
    cases = [
        (*real, bias.at_random),
        (*real, top),
        *(("pubmed", pubmed, None, chance, each) for each in (top, bias.snowball)),
    ]
    harness.table(["Graph, labels", "Ratio", "With its base rate"], (row(*each) for each in cases))


def totals():
    """The predicted total over the true one, beside that of the known values' own mean. A fifth are known."""
    rng, (pubmed, topics) = np.random.default_rng(0), bias.largest_component("pubmed")
    folder = harness.DATA / "numeric" / "twitch-ptbr"
    twitch = pl.read_csv(folder / "nodes.csv.gz").sort("node")
    amounts = np.exp(topics + rng.normal(0, 1.5, len(topics))) * (rng.random(len(topics)) > 0.6)

    def row(name, graph, values):
        def ratios(trial):
            known = np.random.default_rng(trial).random(len(values)) < 0.2
            table = suffuse.regress(
                graph, dict(zip(np.flatnonzero(known).tolist(), values[known], strict=True))
            ).to_frame()
            return table["value"].to_numpy()[~known].mean() / values[~known].mean(), values[
                known
            ].mean() / values[~known].mean()

        return name, *(
            ", ".join(f"{each:.2f}" for each in column) for column in zip(*map(ratios, range(3)), strict=True)
        )

    cases = [
        (
            "twitch-ptbr, exponential",
            pl.read_csv(folder / "edges.csv.gz"),
            np.exp(twitch["value"].to_numpy()),
        ),
        ("pubmed, 60% zeros", pubmed, amounts),
    ]
    harness.table(["Values", "Predicted", "Known mean"], (row(*each) for each in cases))


def cells():
    """scanpy's pbmc68k_reduced with 30% labelled, beside nearest neighbours in the same components."""
    from importlib.metadata import files

    import anndata
    from sklearn.neighbors import KNeighborsClassifier

    data = anndata.read_h5ad(next(each for each in files("scanpy") if each.suffix == ".h5ad").locate())
    types, points = data.obs["bulk_labels"], data.obsm["X_pca"]

    def run(hidden, trial):
        shown = (np.random.default_rng(trial).random(len(types)) < 0.3) & (types != hidden).to_numpy()
        data.obs["known"] = types.where(shown)
        result, peer = (
            suffuse.classify(data, "known"),
            KNeighborsClassifier(15).fit(points[shown], types[shown]),
        )
        if hidden is None:
            ours = result.to_frame()["label"].to_numpy() == types
            return ours[~shown].mean(), peer.score(points[~shown], types[~shown])
        signals = -result.familiarity[~shown], peer.kneighbors(points[~shown], 1)[0][:, 0]
        return [roc_auc_score(types[~shown] == hidden, each) for each in signals]

    found = {
        each: 100 * np.mean([run(each, trial) for trial in range(3)], axis=0)
        for each in (None, *types.unique())
    }
    rows = [("Accuracy", *found.pop(None)), *((f"AUC, {name}", *each) for name, each in found.items())]
    harness.table(
        ["", "Suffuse", "Nearest neighbours"], [*rows, ("AUC, mean", *np.mean(list(found.values()), axis=0))]
    )


if __name__ == "__main__":
    harness.main(withheld, newcomers, rare, totals, cells)
