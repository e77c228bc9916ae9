"""Whether the reasons of a review list are right and faithful, and what they cost."""

import harness

from dataclasses import replace

import events
import numpy as np
import polars as pl

import suffuse
from suffuse.assess.ordinary import Ordinary
from suffuse.engine.walk import gather_rows
from suffuse.features.attributes import AttributeFeature


def planted():
    """Two kinds of fraud, each shown by its own column, among ten of noise and four near-copies."""
    matrix, rng = harness.planted(20_000, 100_000, 1)[0], np.random.default_rng(0)
    count = matrix.shape[0]
    kinds = rng.choice(3, count, p=[0.98, 0.01, 0.01])
    columns = {
        "refunds": rng.poisson(np.where(kinds == 1, 12, 1.5)).astype(float),
        "logins": rng.normal(np.where(kinds == 2, 38, 20), 4).round(1),
    }
    columns |= {
        f"{name} {at}": each + rng.normal(0, 0.2 * each.std(), count)
        for name, each in columns.items()
        for at in (1, 2)
    }
    columns |= {f"noise {at}": rng.normal(size=count) for at in range(10)}
    table = pl.DataFrame({"node": range(count), **columns})
    labels = {node: "fraud" if kinds[node] else "ok" for node in range(count // 5)}
    listed = suffuse.classify(matrix, labels, attributes=table).review("fraud")
    expected = (["nothing", "refunds", "logins"][kinds[node]] for node in listed["node"])
    named = [(name, str(reason)) for name, reason in zip(expected, listed["reason_1"], strict=True)]
    harness.table(
        ["Of the first 100: frauds", "The column or a copy", "The column itself"],
        [
            (
                (kinds[listed["node"]] > 0).sum(),
                sum(reason.startswith(name) for name, reason in named),
                sum(reason.startswith(f"{name} is") for name, reason in named),
            )
        ],
    )


def _amlsim():
    edges, _, data = events.load("events/amlsim")
    return suffuse.read_edges(edges), data.labels(data.split(0.05, 0)[0])


def faithfulness():
    """On amlsim, each node's columns are put to their medians, and the whole model is applied again."""
    result = suffuse.classify(*_amlsim())
    run, listed, rng = (
        result._prediction,
        result._review(0, 100, None, None, None).around,
        np.random.default_rng(0),
    )
    table, stack = run.data.nodes, run.fit.stack
    encoding = next(each for each in stack.features if isinstance(each, AttributeFeature)).encoding
    groups = [each.columns for each in Ordinary(encoding, table, {}).inputs]

    def chance(row, names):
        columns = {
            name: replace(each, values=each.values.clone().scatter(row, each.values.median()))
            for name, each in table.columns.items()
            if name in names
        }
        data = replace(run.data, nodes=replace(table, columns=table.columns | columns), cache={})
        return stack.scores(gather_rows(data.walk, stack.columns(data), np.array([row])))[0, 0]

    wins = named = 0
    for row, (reasons, _) in zip(listed.rows.tolist(), listed.entries, strict=True):
        summary = reasons[0].words.summary if reasons else None
        if own := next((each for each in groups if summary and summary.name in each), None):
            others = [each for each in groups if each != own]
            wins += chance(row, own) < chance(row, others[rng.integers(len(others))])
            named += 1
    harness.table(
        ["First reasons that name a column of the node", "Beat a random other column"], [(named, wins)]
    )


def evidence():
    """On amlsim: the share of listed frauds whose evidence has a payment to or from another fraud."""
    edges, _, data = events.load("events/amlsim")
    ends, rng, rows = edges["source", "target"].to_numpy(), np.random.default_rng(0), []
    among_frauds = (data.classes[ends] == 0).all(axis=1) & (ends[:, 0] != ends[:, 1])
    for trial in range(3):
        listed = suffuse.classify(edges, data.labels(data.split(0.05, trial)[0])).review(0)
        for node, named in listed.filter(data.classes[listed["node"]] == 0)["node", "evidence"].iter_rows():
            own = among_frauds[(ends == node).any(axis=1)]
            ours = among_frauds[[int(each.split()[-1]) - 1 for each in named.split("; ")]].any()
            rows.append((ours, np.mean([rng.permutation(own)[:3].any() for _ in range(50)]), own.any()))
    harness.table(
        ["Listed frauds", "Their evidence, %", "Three at random, %", "Any of their payments, %"],
        [(len(rows), *(100 * np.mean(rows, axis=0)))],
    )


def speed():
    edges, labels = _amlsim()
    fit = harness.timed(lambda: suffuse.classify(edges, labels))[0]
    results = [suffuse.classify(edges, labels) for _ in range(8)]  # A result remembers its last list.
    seconds = harness.timed(lambda: results.pop().review(0))[0]
    harness.table(["Fit, s", "A list of 100, s", "Ratio"], [(fit, seconds, seconds / fit)])


if __name__ == "__main__":
    harness.main(planted, faithfulness, evidence, speed)
