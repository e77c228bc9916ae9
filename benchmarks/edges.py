"""Labels on edges, beside LightGBM on hand-made features: the ends' degrees, amounts and rates of labels."""

import harness

import sys
from functools import cache

import numpy as np
import polars as pl
from sklearn.metrics import average_precision_score, roc_auc_score

import suffuse

DRAWS = 5


def peer_scores(table):
    """From a pandas frame of source, target, label and perhaps amount. A labelled row's rates come from other folds."""
    import lightgbm
    import pandas as pd

    codes = pd.factorize(pd.concat([table["source"], table["target"]]))[0].reshape(2, -1)
    labels, count = table["label"].to_numpy(), codes.max() + 1
    is_known, folds, mean = ~np.isnan(labels), np.arange(len(table)) % 5, np.nanmean(labels)
    columns = [table["amount"].to_numpy()] if "amount" in table else []
    for own in codes:
        tallies = [np.bincount(own, minlength=count)]
        if "amount" in table:
            summaries = table["amount"].groupby(own).agg(["mean", "std", "min", "max"]).reindex(range(count))
            tallies += list(summaries.to_numpy().T)
        columns += [each.astype(np.float32)[ends] for each in tallies for ends in codes]
        for ends in codes:
            rates = np.empty(len(table), np.float32)
            for fold in range(-1, 5):
                used, rows = (
                    is_known & (folds != fold),
                    is_known & (folds == fold) if fold >= 0 else ~is_known,
                )
                sums, counts = (np.bincount(own[used], each, count) for each in (labels[used] - mean, None))
                rates[rows] = (sums / (counts + 2))[ends[rows]]
            columns.append(rates)
    features = np.column_stack(columns).astype(np.float32)
    model = lightgbm.LGBMClassifier(verbose=-1).fit(features[is_known], labels[is_known])
    return model.predict_proba(features)[:, 1]


@cache
def edges_of(name):
    table = pl.read_csv(harness.DATA / name / "edges.csv.gz")
    if "amount" in table.columns:
        frauds = pl.read_csv(harness.DATA / name / "nodes.csv.gz").filter(label="fraud")["node"].to_list()
        label = pl.all_horizontal(pl.col("source", "target").is_in(frauds))
    else:
        label = pl.col("rating") < 0 if "rating" in table.columns else pl.col("label") == "oppose"
    return table.with_columns(label=label.cast(pl.Float64)).drop("rating", strict=False)


def _figures(table, is_known, measure):
    """The peer's figure, ours, and the one that we stated."""
    given = table.with_columns(label=pl.when(pl.Series(is_known)).then("label"))
    result = suffuse.classify_edges(given, label_column="label")
    rankings = peer_scores(given.to_pandas()), result.probabilities[:, 1]
    stated = result.estimate.auc if measure is roc_auc_score else result.estimate.average_precision
    return [
        100 * each
        for each in (
            *(measure(table["label"].filter(~is_known), each[~is_known]) for each in rankings),
            stated,
        )
    ]


def accuracy():
    """AUC, and for amlsim average precision, as means over the draws."""

    def rows():
        for name, share in (
            *((name, share) for name in ("events/bitcoin-otc", "edges/wiki-rfa") for share in (0.8, 0.05)),
            ("events/amlsim", 0.05),
        ):
            table = edges_of(name).drop("time", strict=False)
            measure = average_precision_score if "amount" in table.columns else roc_auc_score
            draws = (np.random.default_rng(draw).random(len(table)) < share for draw in range(DRAWS))
            yield (
                f"{name.partition('/')[2]}, {share:.0%} labelled",
                *np.mean([_figures(table, each, measure) for each in draws], axis=0).tolist(),
            )
        table = edges_of("events/bitcoin-otc").sort("time")
        parts = ((table[: int((cut + 0.05) * len(table))], cut * len(table)) for cut in (0.6, 0.7, 0.8))
        found = [_figures(part, np.arange(len(part)) < cut, roc_auc_score) for part, cut in parts]
        yield "bitcoin-otc with times, the next 5%", *np.mean(found, axis=0).tolist()

    harness.table(["Job", "LightGBM", "Suffuse", "Stated"], rows())


def payments_file(count, hub=False, dated=False):
    """Payments among a tenth as many accounts, with 1% labelled; and the truth. A `hub` receives a tenth of them."""
    path = harness.OUTPUT / f"payments-{count}-{hub:d}-{dated:d}.csv"
    rng, (u, v, classes) = np.random.default_rng(1), harness.planted_ends(count // 10, count, 8, inside=0.3)
    v = np.where(hub & (rng.random(count) < 0.1), 0, v)
    is_fraud = rng.random(count) < 0.01 + 0.6 * ((classes[u] == 0) & (classes[v] == 0))
    if not path.exists():
        amounts = np.exp(3 + is_fraud + rng.standard_normal(count, np.float32)).round(2)
        columns = {
            "source": u,
            "target": v,
            "amount": amounts,
            "label": np.where(rng.random(count) < 0.01, is_fraud, np.nan),
        }
        columns |= {"time": 1_700_000_000 + np.sort(rng.integers(365 * 86_400, size=count))} if dated else {}
        ends = (("u" + pl.col(name).cast(str)).alias(name) for name in ("source", "target"))
        pl.LazyFrame(columns).with_columns(*ends, pl.col("label").cast(pl.Int8, strict=False)).sink_csv(path)
    return path, is_fraud


def peer_file(source, target):
    import pandas as pd

    table = pd.read_csv(source)
    chances = peer_scores(table)
    table.assign(predicted=1 * (chances > 0.5), confidence=np.maximum(chances, 1 - chances).round(6)).to_csv(
        target, index=False
    )


def speed():
    """From file to file, with the average precision of each output."""
    out = harness.OUTPUT / "scored.csv"

    def run(command, truth):
        figures, table = (
            harness.run_process(command),
            pl.read_csv(out, columns=["label", "predicted", "confidence"], infer_schema_length=10_000),
        )
        chances, rows = (
            np.where(table["predicted"] == 1, table["confidence"], 1 - table["confidence"]),
            table["label"].is_null().to_numpy(),
        )
        return *figures, 100 * float(average_precision_score(truth[rows], chances[rows]))

    def rows():
        for title, options in (("No times", {}), ("A hub", {"hub": True}), ("With times", {"dated": True})):
            for count in (10**6, 10**7):
                path, truth = payments_file(count, **options)
                command = [*harness.SUFFUSE, "classify-edges", path, "--label-column", "label", "-o", out]
                if count < 10**7:
                    run(command, truth)  # to compile
                yield (
                    title,
                    f"{count:,}",
                    *run(command, truth),
                    *run([sys.executable, __file__, "peer", path, out], truth),
                )

    harness.table(["Payments", "Rows", "Seconds", "GB", "AP", "Peer: seconds", "GB", "AP"], rows())


if __name__ == "__main__":
    peer_file(*sys.argv[2:]) if sys.argv[1:2] == ["peer"] else harness.main(accuracy, speed)
