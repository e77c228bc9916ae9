import numpy as np
import oracles
import polars as pl
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import nnls

import suffuse
from suffuse.tasks.recommending import items as recommend_items
from suffuse.tasks.recommending.items import Histories
from suffuse.tasks.recommending.model import dictionary, probe_entries

TEXT = (
    "user,item,rating\n"
    + "ann,007,5\nann,7,4\nbo,007,5\nbo,7,5\nbo,ann,4\ncy,007,5\ncy,x,1\ndi,x,2\ned,y,5\n"
)


def tastes(users=150, items=30, seed=0):
    chances = np.where(np.arange(users)[:, None] % 3 == np.arange(items) % 3, 0.5, 0.04)
    return (np.random.default_rng(seed).random((users, items)) < chances).astype(float)


def landings(matrix, weights, steps=5):
    sums = weights.sum(axis=1)
    walk = weights / (sums.max() or 1) + np.diag(1 - sums / (sums.max() or 1))
    start = matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1)
    return np.stack([start @ np.linalg.matrix_power(walk, step) for step in range(1, steps + 1)], axis=2)


def assert_best(table, scores, matrix, top):
    for user, row in enumerate(np.where(matrix > 0, -1, scores)):
        own = table.filter(user=user)
        np.testing.assert_allclose(own["score"], np.sort(row[row >= 0])[::-1][:top], atol=2e-6)
        np.testing.assert_allclose(own["score"], row[own["item"]], atol=2e-6)
        assert own["rank"].to_list() == list(range(1, len(own) + 1))


@pytest.mark.parametrize("cells", [2**27, 200])
def test_the_regression_matches_non_negative_least_squares(monkeypatch, cells):
    monkeypatch.setattr(recommend_items, "_GRAM_CELLS", cells)
    matrix, expected = tastes(), np.zeros((30, 30))
    gram = matrix.T @ matrix
    for item in range(30):
        cosines = gram[item] * (1 / np.sqrt(gram.diagonal())) * (np.arange(30) != item)
        near = np.argsort(-cosines, kind="stable")[:8]
        lower = np.linalg.cholesky(gram[np.ix_(near, near)] + 2 * np.eye(8))
        expected[near, item] = nnls(lower.T, np.linalg.solve(lower, gram[near, item] - 3))[0]
    found = suffuse.fit_recommender(matrix, neighbours=8, l1=3, l2=2, mode="shared").item_weights()
    np.testing.assert_allclose(found.toarray(), expected, atol=5e-5)


def test_cosine_neighbours():
    unit = tastes() / np.linalg.norm(tastes(), axis=0)
    found = suffuse.fit_recommender(tastes(), item_model="cosine", mode="shared").item_weights()
    np.testing.assert_allclose(found.toarray(), unit.T @ unit - np.eye(30), atol=1e-6)


@given(st.integers(1, 140), st.integers(2, 12), st.integers(1, 12), st.sampled_from(["regression", "cosine"]))
def test_scores_match_a_dense_oracle_and_nothing_seen_is_recommended(users, items, top, kind):
    matrix = tastes(users, items, seed=users)
    matrix[0, 0] = 1
    model = suffuse.fit_recommender(sp.csr_array(matrix), item_model=kind, mode="shared")
    scores = landings(matrix, model.item_weights().toarray()) @ model.step_weights
    assert_best(model.recommend(top=top).to_frame(), scores, matrix, top)


@pytest.mark.parametrize("form", ["free", "dictionary"])
def test_each_users_own_weights_match_a_dense_oracle(form):
    matrix = tastes()
    model, histories = (
        suffuse.fit_recommender(matrix, mode=form, steps=3),
        Histories.from_pairs(*matrix.nonzero(), 150, 30),
    )
    users, entries = probe_entries(histories)
    rest, weights = matrix.copy(), model.item_weights().toarray()
    rest[users, histories.items[entries]] = 0
    honest = suffuse.fit_recommender(
        rest, mode="shared", l1=model.parameters["l1"], l2=model.parameters["l2"]
    )
    np.testing.assert_allclose(weights, honest.item_weights().toarray())
    mixes, basis = np.tile(model.step_weights, (150, 1)), dictionary(3) if form == "dictionary" else np.eye(3)
    for user, landed in zip(users, landings(rest, weights, 3)[users], strict=True):
        probe = matrix[user] - rest[user]
        if (probe @ landed).any():
            mixes[user] = basis @ oracles.least_norm_on_simplex(
                (landed @ basis - probe[:, None])[rest[user] == 0]
            )
    assert len(np.unique(mixes.round(3), axis=0)) > 2
    assert_best(
        model.recommend(top=4).to_frame(),
        np.einsum("uik,uk->ui", landings(matrix, weights, 3), mixes),
        matrix,
        4,
    )


def test_evaluation_matches_the_lists_of_a_model_that_never_saw_the_newest_items():
    matrix = tastes(300)
    users, items = matrix.nonzero()
    frame = pl.DataFrame({"user": users, "item": items, "when": np.random.default_rng(0).random(len(users))})
    options = {"mode": "shared", "l1": 1, "l2": 20, "steps": 1, "top": 3}
    figures = suffuse.evaluate_recommender(
        suffuse.read_interactions(frame, time="when"), negatives=8, **options
    )
    hidden = (pl.col("when") == pl.col("when").max().over("user")) & (pl.len().over("user") > 1)
    lists = suffuse.recommend(frame.filter(~hidden).drop("when"), **options).to_frame()
    ranks, count = (
        lists.join(frame.filter(hidden), on=["user", "item"])["rank"].to_numpy(),
        figures["users"][0],
    )
    expected = [len(ranks) / count, (1 / ranks).sum() / count, (1 / np.log2(1 + ranks)).sum() / count]
    np.testing.assert_allclose(figures.row(0)[3:], expected, atol=1e-6)
    whole, sampled, popular, _ = figures["ndcg"]
    assert sampled > whole > 2 * popular > 0


def test_new_histories_saving_and_threads(tmp_path):
    model = suffuse.fit_recommender(tastes(), threads=1)
    assert model.validation > 0.3
    assert model.recommend().to_frame().equals(suffuse.recommend(tastes(), threads=3).to_frame())
    model.save(tmp_path / "model.npz")
    loaded = suffuse.load_recommender(tmp_path / "model.npz")
    assert loaded.recommend().to_frame().equals(model.recommend().to_frame())
    with pytest.warns(suffuse.SuffuseWarning, match="does not know 1 item"):
        table = loaded.recommend({"new": [0, 3], "odd": [99], "none": []}, top=3).to_frame()
    assert (table.filter(user="new")["item"] % 3 == 0).all()
    for user in ("odd", "none"):
        assert (
            table.filter(user=user, status="popular")["item"].to_list()
            == np.argsort(-tastes().sum(axis=0), kind="stable")[:3].tolist()
        )


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        TEXT.partition("\n")[2].replace(",", "\t"),
        "Export\n\n"
        + "\r\n".join(
            ";".join(line.split(",")[::-1])
            for line in TEXT.replace("user,item", "CustomerID,Product").split()
        ),
    ],
)
def test_the_command(run, write, text):
    rows = run("recommend", write("in.csv", text), "--top", 9, "--min-rating", 4).rows
    assert list(rows[0]) == ["user", "item", "rank", "score", "status"]
    lists = {
        user: [(row["item"], row["status"]) for row in rows if row["user"] == user] for user in ("cy", "di")
    }
    assert lists["cy"] == [("7", "personal"), ("ann", "personal"), ("y", "popular")]
    assert lists["di"] == [(item, "popular") for item in ("007", "7", "ann", "y")]


def test_the_command_saves_loads_evaluates_and_names_faults(run, write, tmp_path):
    path, saved = write("in.csv", TEXT), tmp_path / "model.npz"
    first = run("recommend", path, "--save", saved)
    assert "Chosen: item_model regression, mode shared" in first.err
    assert run("recommend", path, "--load", saved).out == first.out
    assert len(run("recommend", path, "--evaluate").rows) == 4
    assert (
        "line 3: the rating 'good'"
        in run("recommend", write("bad.csv", TEXT.replace(",4", ",good")), "--min-rating", 3).err
    )
    assert "Unknown user: 'zed'" in run("recommend", path, "--user", "zed").err
    saved.write_bytes(saved.read_bytes()[:-200])
    assert run("recommend", path, "--load", saved).status == 2
