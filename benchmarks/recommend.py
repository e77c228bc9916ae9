"""Recommendation: quality beside four baselines, and speed beside implicit's ALS."""

import harness

import numpy as np
import polars as pl
import scipy.sparse as sp

import suffuse


def movietweetings(least):
    data = suffuse.read_interactions(harness.DATA / "movietweetings" / "interactions.tsv.gz")
    matrix = sp.csr_array((np.ones(len(data.user_rows), np.float32), (data.user_rows, data.item_rows))).sign()
    matrix = matrix[matrix.sum(axis=1) >= least]
    return matrix[:, matrix.sum(axis=0) > 0]


def strongest(weights, count):
    """Each row's largest entries, off the diagonal."""
    weights = weights.toarray()
    np.fill_diagonal(weights, 0)
    return sp.csr_array(weights * (weights >= np.partition(weights, -count, axis=1)[:, [-count]]))


def baselines(train):
    """Scores for each setting of each baseline."""
    dense, counts = train.toarray(), np.maximum(train.sum(axis=0), 1)
    yield "popularity", np.broadcast_to(counts, dense.shape)
    cosines = (train.T @ train) / np.sqrt(counts) / np.sqrt(counts)[:, None]
    for count in (50, 200, 800):
        yield "item neighbours", (train @ strongest(cosines, count)).toarray()
    walks = (train.T / counts[:, None]).tocsr() @ (train / train.sum(axis=1)[:, None]).tocsr()
    for beta in (0, 0.2, 0.5):
        yield "RP3beta", (train @ strongest(walks / counts**beta, 500)).toarray()
    values, vectors = np.linalg.eigh(dense @ dense.T)
    rotated = vectors.T @ dense
    for ridge in (30, 60, 100, 200, 500):
        # EASE through the users' Gram matrix, which is the smaller one here.
        solved = vectors @ (rotated / (values[:, None] + ridge))
        yield "EASE", dense - ridge * solved / (1 - (dense * solved).sum(axis=0))


def quality():
    """NDCG at 10 in percent over all items, one random item hidden for each user with five or more.

    Each baseline shows its best setting on the test items themselves, which favours it. Suffuse runs at its defaults.
    """
    matrix, found = movietweetings(5), {}
    users = np.arange(matrix.shape[0])
    for split in range(3):
        hidden = matrix.indices[
            matrix.indptr[:-1] + np.random.default_rng(split).integers(np.diff(matrix.indptr))
        ]
        train = matrix - sp.csr_array((np.ones(len(users), np.float32), (users, hidden)), matrix.shape)
        train.eliminate_zeros()
        for mode in ("auto", "free", "dictionary"):
            table = suffuse.recommend(train, mode=mode).to_frame()
            ranks = table.filter(table["item"] == hidden[table["user"]])["rank"].to_numpy()
            found.setdefault(f"Suffuse, {mode}", [0] * 3)[split] = (
                100 * (1 / np.log2(1 + ranks)).sum() / len(users)
            )
        for name, scores in baselines(train):
            ranks = ((scores >= scores[users, hidden][:, None]) & (train.toarray() == 0)).sum(axis=1)
            figures = found.setdefault(name, [0] * 3)
            figures[split] = max(figures[split], 100 * np.mean((ranks <= 10) / np.log2(1 + ranks)))
    rows = ((name, *(f"{each:.2f}" for each in (*values, np.mean(values)))) for name, values in found.items())
    harness.table(["method", "split 1", "split 2", "split 3", "mean"], rows)


def generated(users=200_000, items=20_000, count=10_000_000):
    """Heavy-tailed users and items, in 50 tastes that draw 70% of their users' choices."""
    rng, size = np.random.default_rng(0), count * 5 // 4
    rows = np.searchsorted(weight := np.cumsum(rng.lognormal(0, 1, users)), rng.random(size) * weight[-1])
    columns = np.searchsorted(
        weight := np.cumsum(1 / (50 + np.arange(items)) ** 0.8), rng.random(size) * weight[-1]
    )
    columns = np.where(rng.random(size) < 0.7, columns - columns % 50 + rows % 50, columns)
    rows, columns = np.divmod(rng.permutation(np.unique(rows * items + columns))[:count], items)
    return sp.csr_array(
        (np.ones(count, np.float32), (rows.astype(np.int32), columns.astype(np.int32))), (users, items)
    )


def alternating_least_squares(matrix):
    from implicit.als import AlternatingLeastSquares
    from threadpoolctl import threadpool_limits

    matrix = sp.csr_matrix(matrix)
    with threadpool_limits(1, "blas"):  # as implicit asks
        model = AlternatingLeastSquares(random_state=0)
        model.fit(matrix, show_progress=False)
    return model.recommend(np.arange(matrix.shape[0]), matrix, N=10)[0]


def speed():
    """Fitting, with the choice of settings, and ten items for every user. The peak is the command's."""

    def row(name, matrix, repeats):
        ours, table = harness.timed(lambda: suffuse.recommend(matrix).to_frame(), repeats)
        theirs, items = harness.timed(lambda: alternating_least_squares(matrix), repeats)
        assert len(table) == items.size
        assert not matrix[table["user"].to_numpy(), table["item"].to_numpy()].any()
        path = harness.OUTPUT / "interactions.csv"
        pl.DataFrame(dict(zip(("user", "item"), matrix.nonzero(), strict=True))).write_csv(path)
        return (
            name,
            ours,
            theirs,
            theirs / ours,
            harness.run_process([*harness.SUFFUSE, "recommend", path])[1],
        )

    cases = (
        ("movietweetings", movietweetings(1), 3),
        ("its users with five items", movietweetings(5), 3),
        ("10M generated", generated(), 1),
    )
    harness.table(["data", "Suffuse, s", "ALS, s", "ratio", "peak GB"], (row(*case) for case in cases))


if __name__ == "__main__":
    harness.main(quality, speed)
