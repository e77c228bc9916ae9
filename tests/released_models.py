"""The jobs behind the model files in `fixtures/models`, and the answers that each gave when it was written.

Run this file under a release to add that release's files: `python tests/released_models.py VERSION`.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from scipy.sparse import csr_array

import suffuse

FOLDER = Path(__file__).with_name("fixtures") / "models"
METHODS = ("adadif", "robust", "ppr", "heat", "harmonic", "zhou", "andersen-lang", "joachims")
N, KNOWN = 320, 220


def make_inputs():
    """They are stored, since NumPy does not promise the same random numbers in every release."""
    rng = np.random.default_rng(0)
    truth = np.arange(N) % 3
    source = rng.integers(N, size=1400)
    target = rng.integers(N, size=1400)
    alike = rng.random(1400) < 0.45
    target = np.where(alike, (target - target % 3 + source % 3) % N, target)
    edges = {
        "source": source,
        "target": target,
        "relation": np.where(alike & (rng.random(1400) < 0.7), "calls", "pays"),
        "amount": (rng.normal(source % 3, 2) * 10).round(1),
        "channel": rng.choice(["app", "card", "cash"], 1400),
        "day": rng.integers(100, size=1400),
    }
    words = np.array([["tea", "jam"], ["oak", "elm"], ["cod", "eel"], ["red", "tan"], ["one", "six"]])
    topics = np.where(rng.random((N, 4)) < 0.3, truth[:, None], rng.integers(5, size=(N, 4)))
    size = rng.normal(truth, 1.5).round(2)
    nodes = {
        "node": np.arange(N),
        "size": pl.Series(size).set(pl.Series(rng.random(N) < 0.1), None),
        "shop": np.array(["north", "south", "east", "west", "mid"])[topics[:, 0]],
        "member": rng.random(N) < 0.3 + 0.2 * truth,
        "joined": [f"2023-{month:02}-15" for month in rng.integers(1, 9, N) + truth],
        "note": [" ".join(row) for row in words[topics, rng.integers(2, size=(N, 4))]],
        "place": [f"[{x:.2f}, {y:.2f}]" for x, y in rng.normal(truth[:, None], 2, (N, 2))],
    }
    known = {
        "node": np.arange(KNOWN),
        "label": np.array(["a", "b", "c"])[truth[:KNOWN]],
        "price": np.exp(size[:KNOWN] + rng.normal(0, 0.3, KNOWN)).round(3),
        "decided": rng.integers(30, 100, KNOWN),
    }
    for name, columns in {"edges": edges, "nodes": nodes, "known": known}.items():
        pl.DataFrame(columns).write_csv(FOLDER / f"{name}.csv")


def jobs():
    """By name: the task, the graph, what is known, the options of the fit, and the attributes."""
    edges, nodes, known = (pl.read_csv(FOLDER / f"{name}.csv") for name in ("edges", "nodes", "known"))
    graph = suffuse.Graph.from_edges(edges.select("source", "target"))
    events = suffuse.read_edges(edges)
    labels = known.select("node", "label")
    prices = known.select("node", "price")
    several = pl.concat([labels, labels[::4].with_columns(label=pl.lit("d"))])
    path = np.column_stack([np.arange(N - 1), np.arange(1, N)])
    far_apart = {node: "ab"[node > N // 2] for node in range(0, N, 12)}
    counts = np.array([[note.count(word) for word in ("tea", "oak", "cod", "red")] for note in nodes["note"]])
    dated = {"label_time": "decided"}
    rows = edges.with_columns(relation=pl.when(pl.int_range(pl.len()) % 3 == 0).then("relation"))
    return {
        **{name: (suffuse.classify, graph, labels, {"method": name}, None) for name in METHODS},
        "auto": (suffuse.classify, graph, labels, {}, None),
        "base-rates": (suffuse.classify, graph, labels, {"base_rates": {"a": 0.1}}, None),
        "remote": (suffuse.classify, path, far_apart, {"method": "ppr", "steps": 3}, None),
        "columns": (suffuse.classify, graph, labels, {}, nodes),
        "terms": (suffuse.classify, graph, labels, {"quick": True}, csr_array(counts)),
        "several-labels": (suffuse.classify, graph, several, {}, None),
        "events": (suffuse.classify, events, known.drop("price"), {"quick": True, **dated}, None),
        "rows": (
            suffuse.classify_edges,
            rows.rename({"relation": "why"}),
            None,
            {"label_column": "why"},
            None,
        ),
        "numbers": (suffuse.regress, graph, prices, {}, nodes.select("node", "size", "shop")),
    }


def answers(result):
    if isinstance(result, suffuse.Regression):
        return result.to_frame().select("value", "low", "high").to_numpy()
    return result.probabilities


if __name__ == "__main__":
    warnings.simplefilter("ignore", suffuse.SuffuseWarning)
    if not (FOLDER / "edges.csv").exists():
        make_inputs()
    found = {}
    for name, (task, graph, known, options, attributes) in jobs().items():
        path = FOLDER / f"{name}-v{sys.argv[1]}.npz"
        task(graph, known, attributes=attributes, **options).save(path)
        found[name] = answers(suffuse.load_model(path).predict(graph, attributes=attributes))
    np.savez_compressed(FOLDER / f"answers-v{sys.argv[1]}.npz", **found)
