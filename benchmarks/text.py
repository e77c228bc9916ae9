"""Linked documents: labels from class names, queries, and the speed of the sentence encoder."""

import harness

import os
import tempfile
from functools import cache

import numpy as np
import polars as pl
from sklearn.metrics import average_precision_score

import suffuse
from suffuse.features.text.model import TextModel
from suffuse.features.text.network import MOST_TOKENS

CORPORA = ("attributed/cora-text", "text/citeseer-m10", "text/wikispeedia")
NAMES = [each.partition("/")[2] for each in CORPORA]
DRAWS = 5


@cache
def corpus(name):
    """Give the edges, the texts, and the labels by their names."""
    folder = harness.DATA / name
    nodes = pl.read_csv(folder / "nodes.csv.gz", new_columns=["node", "label", "text"])
    if (folder / "classes.csv").exists():
        nodes = nodes.with_columns(pl.col("label").replace_strict(*pl.read_csv(folder / "classes.csv")))
    return pl.read_csv(folder / "edges.csv.gz"), nodes["node", "text"], nodes["node", "label"].drop_nulls()


def _accuracy(name, count, draw, numbered=False, linked=True, **options):
    edges, texts, truth = corpus(name)
    truth = truth.with_columns(pl.col("label").rank("dense")) if numbered else truth
    labels = truth.sample(fraction=1, shuffle=True, seed=draw).filter(
        pl.int_range(pl.len()).over("label") < count
    )
    options |= {"labels": labels} if count else {"classes": truth["label"].unique()}
    table = suffuse.classify(edges if linked else None, attributes=texts, **options).to_frame()
    table = table.filter(pl.col("status") != "given").join(truth, on="node")
    return 100 * table["label"].eq_missing(table["label_right"]).mean()


def accuracy():
    """Percentages right. With no labels, the job has the classes' names."""

    def row(title, count, **options):
        found = [
            np.mean([_accuracy(name, count, draw, **options) for draw in range(DRAWS if count else 1)])
            for name in CORPORA
        ]
        return title, *map(float, found), float(np.mean(found))

    def rows():
        yield from (row(count, count) for count in (0, 1, 2, 5, 20))
        yield row("5, with numbers for names", 5, numbered=True)
        yield row("0, with no edges", 0, linked=False)
        yield from (row(f"{count}, by words alone", count, text_model="none") for count in (1, 5, 20))

    harness.table(["Labels a class", *NAMES, "Mean"], rows())


def queries():
    """Mean average precision, with each class's name as the query."""
    model, found = TextModel.open(None), {"find": [], "Cosines alone": []}
    for name in CORPORA:
        edges, texts, truth = corpus(name)
        vectors, figures = model.vectors(texts["text"].fill_null("").to_list()), []
        for label in truth["label"].unique():
            scores = (
                suffuse.find(edges, attributes=texts, query=label)
                .join(texts)["score"]
                .fill_null(0)
                .to_numpy()
            )
            rankings = scores, vectors @ model.vectors([label])[0]
            figures.append(
                [average_precision_score(truth["label"] == label, each[truth["node"]]) for each in rankings]
            )
        for own, mean in zip(found.values(), np.mean(figures, axis=0), strict=True):
            own.append(100 * float(mean))
    harness.table(
        ["Ranking", *NAMES, "Mean"], ((name, *each, float(np.mean(each))) for name, each in found.items())
    )


def speed():
    """Texts a second, with the same model, length and cores."""
    from sentence_transformers import SentenceTransformer

    peer = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
    peer.max_seq_length = MOST_TOKENS

    def row(title, texts):
        with tempfile.TemporaryDirectory() as os.environ["SUFFUSE_CACHE"]:
            (first, ours), (second, _) = (
                harness.timed(lambda: TextModel.open(None).vectors(texts), 1) for _ in range(2)
            )
        del os.environ["SUFFUSE_CACHE"]
        seconds, theirs = harness.timed(lambda: peer.encode(texts), 2)
        return (
            title,
            len(texts) / first,
            len(texts) / seconds,
            seconds / first,
            second / first,
            float((ours * theirs).sum(axis=1).mean()),
        )

    jobs = {"Titles": corpus(CORPORA[1])[1][:5000], "Abstracts": corpus(CORPORA[0])[1][:1000]}
    harness.table(
        ["Texts", "Suffuse", "sentence-transformers", "Ratio", "Second run, as a share", "Mean cosine"],
        (row(title, each["text"].drop_nulls().to_list()) for title, each in jobs.items()),
    )


def scale(count=100_000):
    """From file to file. Each title joins the halves of two real ones of a class, so that all differ."""
    _, texts, truth = corpus(CORPORA[1])
    rng, titles = np.random.default_rng(0), texts.join(truth, on="node").drop_nulls().sort("label")
    firsts = rng.integers(len(titles) - 200, size=count)
    words = [each.split() for each in titles["text"]]
    mixed = [
        " ".join(words[at][:6] + words[at + step][-5:])
        for at, step in zip(firsts, rng.integers(1, 200, count), strict=True)
    ]
    order = np.argsort(firsts)
    ends = np.arange(3 * count) // 3
    with tempfile.TemporaryDirectory() as folder:
        edges, docs, classes, out = (f"{folder}/{name}.csv" for name in ("edges", "docs", "classes", "out"))
        pl.DataFrame(
            {"source": order[ends], "target": order[(ends + rng.integers(1, 5000, len(ends))) % count]}
        ).write_csv(edges)
        pl.DataFrame({"node": range(count), "text": mixed}).write_csv(docs)
        truth["label"].unique().to_frame().write_csv(classes)
        command = [*harness.SUFFUSE, "classify", edges, "--attributes", docs, "--classes", classes, "-o", out]
        runs = [(title, *harness.run_process(command, SUFFUSE_CACHE=folder)) for title in ("First", "Second")]
        right = 100 * (pl.read_csv(out)["label"] == titles["label"][firsts]).mean()
    harness.table(["Run", "Seconds", "Peak GB", "Right"], ((*each, right) for each in runs))


if __name__ == "__main__":
    harness.main(accuracy, queries, speed, scale)
