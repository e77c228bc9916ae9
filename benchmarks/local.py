"""Push, clustering, profiles and local eigenvectors, beside NetworKit and SciPy."""

import harness

import time

import networkit as nk
import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import LinearOperator, cg, eigsh

import suffuse
from suffuse.engine.push import Sparse, workspace
from suffuse.tasks.local.cuts import densities_of
from suffuse.tasks.local.search import local_heat, seeds_first

LAZY_ALPHA = 0.01
DAMPING = (1 - LAZY_ALPHA) / (1 + LAZY_ALPHA)


def numbered(name):
    """The graph with nodes 0 to n - 1, for Suffuse and for NetworKit."""
    matrix = harness.load_graph(name).to_scipy()
    upper = sp.triu(matrix).tocoo()
    peer = nk.Graph(matrix.shape[0])
    peer.addEdges((upper.row.astype(np.uint64), upper.col.astype(np.uint64)))
    return suffuse.Graph.from_scipy(matrix), peer


def push():
    """Both promise 0 <= (p - x) / d <= eps, which is checked."""
    graph, peer = numbered("johnshopkins")
    seeds = np.random.default_rng(0).choice(graph.n_nodes, 20).tolist()
    exact = suffuse.rank(graph, seeds[0], damping=DAMPING, tol=1e-12).scores

    def row(eps):
        tau = eps * (1 - DAMPING)
        ours = harness.timed(
            lambda: [suffuse.local_pagerank(graph, seed, damping=DAMPING, tau=tau) for seed in seeds]
        )
        theirs = harness.timed(
            lambda: [nk.scd.ApproximatePageRank(peer, LAZY_ALPHA, eps).run(seed) for seed in seeds]
        )
        for nodes, scores in ((ours[1][0].nodes, ours[1][0].scores), zip(*theirs[1][0], strict=True)):
            errors = (exact - np.bincount(nodes, scores, graph.n_nodes)) / graph.adjacency.degrees
            assert -1e-12 <= errors.min() <= errors.max() <= eps
        return eps, 50 * ours[0], 50 * theirs[0], theirs[0] / ours[0]

    harness.table(["eps", "Suffuse, ms", "NetworKit, ms", "ratio"], map(row, (1e-5, 1e-6)))


def locality():
    """The same queries after 10M unrelated edges are added. The first query of a graph sets up its scratch space."""
    matrix = harness.load_graph("johnshopkins").to_scipy()
    graphs = [
        suffuse.Graph.from_scipy(each)
        for each in (matrix, sp.block_diag([matrix, harness.planted()[0]], "csr"))
    ]

    def row(query):
        small, large = (
            harness.timed(lambda graph=graph: [query(graph, seed).nodes for seed in range(50)])
            for graph in graphs
        )
        assert small[1] == large[1]
        return query.__name__, 20 * small[0], 20 * large[0], large[0] / small[0]

    harness.table(
        ["query", "alone, ms", "with 10M more edges, ms", "ratio"],
        map(row, (suffuse.local_pagerank, suffuse.cluster)),
    )


def short_heat(graph, seed):
    start = Sparse(np.array([seed]), np.ones(1))
    with workspace(graph.adjacency) as space:
        sweep = seeds_first(space, start, densities_of(space, local_heat(space, start, 3.0, 1e-4)), None)
    values = sweep.conductances(graph.adjacency.volume)
    # A minimum counts once the conductance has risen by a fifth above it.
    stop = np.append(values > 1.2 * np.minimum.accumulate(values), True).argmax()
    return sweep.order.rows[: values[:stop].argmin() + 1]


def recovery():
    """Mean F1 over 200 draws of a labelled community of 10 to 200 nodes, from one random member."""
    methods = {
        "Suffuse": lambda graph, peer, seed: suffuse.cluster(graph, seed).nodes,
        "PageRankNibble 1e-3": lambda graph, peer, seed: nk.scd.PageRankNibble(
            peer, 0.1, 1e-3
        ).expandOneCommunity(seed),
        "PageRankNibble 1e-4": lambda graph, peer, seed: nk.scd.PageRankNibble(
            peer, 0.1, 1e-4
        ).expandOneCommunity(seed),
        "neighbours": lambda graph, peer, seed: [seed, *peer.iterNeighbors(seed)],
        "short heat": lambda graph, peer, seed: short_heat(graph, seed),
    }
    names, scores, times = ("com-dblp", "email-eu-core", "lastfm-asia"), {name: [] for name in methods}, {}
    for name in names:
        graph, peer = numbered(name)
        labels, rng = harness.load_labels(name), np.random.default_rng(0)
        labels = labels.with_columns(row=harness.load_graph(name).ids.find(labels["node"])).filter(
            harness.pl.col("row") >= 0
        )
        groups = labels.group_by("label", maintain_order=True).agg("row")["row"].to_list()
        groups = [group for group in groups if 10 <= len(group) <= 200]
        draws = [
            (set(groups[index]), int(rng.choice(groups[index])))
            for index in rng.integers(len(groups), size=200)
        ]
        for method, find in methods.items():
            runs = [harness.timed(lambda: set(find(graph, peer, seed)), 1) for _, seed in draws]  # noqa: B023
            pairs = zip(runs, draws, strict=True)
            scores[method].append(
                np.mean([2 * len(found & true) / (len(found) + len(true)) for (_, found), (true, _) in pairs])
            )
            times.setdefault(method, 1000 * np.median([seconds for seconds, _ in runs]))
    rows = ((method, *values, np.mean(values), times[method]) for method, values in scores.items())
    harness.table(["method", *names, "mean", "median ms on com-dblp"], rows)


def profiles():
    """Also draws three kinds of network."""
    axes, save = harness.figure("profiles", 1, 2)

    def row(name):
        graph = harness.load_graph(name)
        seconds, result = harness.timed(lambda: suffuse.profile(graph), 1)
        table = result.to_frame()
        size, least, _ = table.sort("conductance").row(0)
        assert abs(suffuse.conductance(graph, result.best_set(size)) - least) < 1e-12
        for panel, column in zip(axes[0], ("conductance", "ratio"), strict=True):
            if name != "com-dblp":
                panel.loglog(
                    table["size"], table[column], "-" if column == "conductance" else ".", ms=3, label=name
                )
                panel.set(xlabel="nodes in the set", ylabel=column)
        return name, seconds, least, size

    harness.table(
        ["graph", "seconds", "least conductance", "at size"],
        map(row, ("minnesota", "ca-grqc", "johnshopkins", "com-dblp")),
    )
    axes[0, 0].legend()
    save()


def bisection_with_cg(matrix, seed, kappas):
    """The direct way, with warm starts. The eigensolves for the brackets are left out of its time."""
    roots = np.sqrt(matrix.sum(axis=1))
    normalised, known = (
        sp.diags_array(1 / roots) @ matrix @ sp.diags_array(1 / roots),
        roots[None] / np.linalg.norm(roots),
    )
    target = np.eye(1, len(roots), seed)[0]
    target -= known.T @ (known @ target)
    target, seconds = target / np.linalg.norm(target), 0.0

    def shifted(gamma):
        def product(vector):
            image = normalised @ vector
            return (1 - gamma) * vector - image + (known @ image) @ known

        return LinearOperator(matrix.shape, product, dtype=float)

    def deflated(vector):
        image = normalised @ (vector - (known @ vector) @ known)
        return image - (known @ image) @ known

    for kappa in kappas:
        low, high = (
            -1.0,
            1 - eigsh(LinearOperator(matrix.shape, deflated, dtype=float), 1, which="LA", tol=1e-8)[0][0],
        )
        start, pull, guess = time.perf_counter(), target - (known @ target) @ known, None
        for _ in range(60):
            guess = cg(shifted(gamma := (low + high) / 2), pull, guess, rtol=1e-8, maxiter=2000)[0]
            if abs(surplus := (guess @ pull) ** 2 / (guess @ guess) - kappa) < 1e-7:
                break
            low, high = (gamma, high) if surplus > 0 else (low, gamma)
        known, seconds = (
            np.vstack([known, guess / np.linalg.norm(guess)]),
            seconds + time.perf_counter() - start,
        )
    return seconds, 1 - np.einsum("vi,iv->v", known[1:], normalised @ known[1:].T)


def local_vectors():
    """Four vectors at kappa 0.1, from node 0."""

    def row(name):
        graph = numbered(name)[0]
        ours, result = harness.timed(lambda: suffuse.local_eigenvectors(graph, 0, kappa=[0.1] * 4), 5)
        theirs, values = min(
            (bisection_with_cg(graph.to_scipy(), 0, [0.1] * 4) for _ in range(2)), key=lambda run: run[0]
        )
        np.testing.assert_allclose(result.eigenvalues, values, atol=1e-5)
        return name, 1000 * ours, 1000 * theirs, theirs / ours

    harness.table(
        ["graph", "Suffuse, ms", "bisection with CG, ms", "ratio"], map(row, ("ca-grqc", "johnshopkins"))
    )


if __name__ == "__main__":
    harness.main(push, locality, recovery, profiles, local_vectors)
