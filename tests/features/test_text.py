"""Text by its meaning, with the real sentence encoder."""

import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import suffuse
from suffuse.features.text import cache
from suffuse.features.text.model import DEFAULT_MODEL, TextModel
from suffuse.features.text.network import Network

pytestmark = pytest.mark.usefixtures("meaning")
LINKS, DOCS, TOPICS = suffuse.example_documents()
NAMES = TOPICS["label"].unique().sort().to_list()
TEXTS = DOCS["text"].to_list()[:20]


def share_right(result, topics=TOPICS):
    table = result.to_frame().filter(pl.col("status") != "given").join(topics, on="node")
    return (table["label"] == table["label_right"]).mean()


def few(count, topics=TOPICS):
    return (
        topics.sample(fraction=1, shuffle=True, seed=1)
        .group_by("label", maintain_order=True)
        .head(count)
        .select("node", "label")
    )


def by_names(links=LINKS, labels=None, docs=DOCS, classes=NAMES, **options):
    return suffuse.classify(links, labels, attributes=docs, classes=classes, **options)


def refused(match):
    return pytest.raises(suffuse.InputError, match=match)


@pytest.fixture
def folder(tmp_path):
    from huggingface_hub import hf_hub_download

    for name in ("tokenizer.json", "onnx/model_quantized.onnx"):
        shutil.copy(hf_hub_download(DEFAULT_MODEL, name, local_files_only=True), tmp_path)
    return tmp_path


@pytest.fixture
def encoded(monkeypatch):
    """The texts that reach the network."""
    seen, encode = [], Network.encode
    monkeypatch.setattr(Network, "encode", lambda self, texts: seen.extend(texts) or encode(self, texts))
    return seen


def test_names_alone_label_every_node_and_state_nothing():
    result = by_names()
    assert share_right(result) > 0.8
    assert result.estimate is None
    assert result.to_frame()["confidence"].count() == 0
    assert DEFAULT_MODEL in str(result)
    assert "suggest --check" in str(result)
    assert result.probabilities.shape == (len(DOCS), 6)


@pytest.mark.parametrize("quick", [False, True])
def test_meaning_beats_words_with_one_label_a_class(quick):
    words = suffuse.classify(LINKS, few(1), attributes=DOCS, text_model="none", quick=quick)
    assert (
        share_right(suffuse.classify(LINKS, few(1), attributes=DOCS, quick=quick)) > share_right(words) + 0.02
    )


def test_names_that_mislead_cost_nothing():
    swapped = TOPICS.with_columns(pl.col("label").replace_strict(NAMES, NAMES[1:] + NAMES[:1]))
    numbered = TOPICS.with_columns(pl.col("label").rank("dense"))
    shares = [
        share_right(suffuse.classify(LINKS, few(3, each), attributes=DOCS), each)
        for each in (swapped, numbered)
    ]
    assert shares[0] > shares[1] - 0.02


@pytest.mark.filterwarnings("ignore:The labelled nodes are unlike")
@pytest.mark.parametrize("count", [1, 10])
def test_a_class_with_a_name_and_no_label(count):
    table = by_names(labels=few(count).filter(pl.col("label") != "music")).to_frame().join(TOPICS, on="node")
    music = table.filter(label="music")
    assert (music["label_right"] == "music").sum() > 0.6 * max(len(music), (TOPICS["label"] == "music").sum())
    assert music["confidence"].count() == 0


def test_one_labelled_class_beside_named_ones():
    assert share_right(by_names(labels=few(5).filter(label="music"))) > 0.75


def test_a_check_gives_a_figure_that_holds():
    check = suffuse.suggest(LINKS, attributes=DOCS, check=100).to_frame().update(TOPICS, on="node")
    result = by_names(checked=check)
    assert abs(result.estimate.expected_accuracy - share_right(result)) < result.estimate.margin


@pytest.mark.parametrize(
    "content",
    [
        "{0}\n{1}\n",
        "\ufefftopic\r\n\r\n{0}\r\n{1}\r\n",
        '"{0}",,\n"{1}",,\n',
        "Our topics\n\nname;description\n{0};Crops, and cattle\n{1};\n",
        "id,name,description\n1,{0},Crops\n2,{1},Songs\n",
        "{0}\tCrops, and cattle\n{1}\tSongs\n",
        "```text\n{0}\n---\n{1}\n```\n",
    ],
)
def test_classes_as_people_save_them(write, content):
    assert by_names(classes=write("c.txt", content.format("farming", "music")), quick=True).classes == [
        "farming",
        "music",
    ]


def test_codes_need_descriptions():
    with refused("says nothing"):
        by_names(classes=[f"c{at}" for at in range(6)])
    numbered = TOPICS.with_columns(pl.col("label").rank("dense").cast(pl.Int64))
    assert share_right(by_names(classes=dict(enumerate(NAMES, 1))), numbered) > 0.8


def test_jobs_that_names_cannot_serve():
    for options, match in (
        ({"classes": ["music"]}, "query"),
        ({"classes": ["music", "Music ", "farming"]}, "two classes"),
        ({"classes": []}, "no class"),
        ({"docs": None}, "column of text"),
        ({"text_model": "none"}, "sentence encoder"),
        ({"text_model": 3}, "encode"),
    ):
        with refused(match):
            by_names(**options)


def test_empty_and_very_long_texts():
    texts = DOCS["text"].scatter([0, 1, 2], ["", None, "The choir sang a new symphony. " * 100_000])
    table = by_names(docs=DOCS.with_columns(texts)).to_frame()
    assert table["label"].count() == len(DOCS)


def test_the_order_of_the_rows_changes_no_label(monkeypatch):
    first = by_names().to_frame()
    monkeypatch.setenv("SUFFUSE_CACHE", "none")
    assert (
        by_names(LINKS.reverse(), None, DOCS.sample(fraction=1, shuffle=True, seed=0), NAMES[::-1])
        .to_frame()
        .equals(first)
    )


def test_a_vector_depends_on_its_text_alone(monkeypatch):
    monkeypatch.setenv("SUFFUSE_CACHE", "none")
    alone = TextModel.open(None).vectors(TEXTS[:1])

    @given(st.lists(st.text(max_size=30), max_size=3))
    def check(others):
        assert np.array_equal(TextModel.open(None).vectors([*others, TEXTS[0]])[-1:], alone)

    check()


def test_a_table_with_no_edges(run, write):
    assert share_right(by_names(None)) > 0.65
    done = run(
        "classify",
        "--attributes",
        write("d.csv", DOCS["text",].write_csv()),
        "--classes",
        write("t.txt", "\n".join(NAMES)),
        "--join",
    )
    assert np.mean([row["predicted"] for row in done.rows] == TOPICS["label"].to_numpy()) > 0.65


@pytest.mark.parametrize("examples", [None, 2, 8])
def test_a_query(tmp_path, examples):
    known = examples and few(examples).filter(label="farming")["node"].to_list()
    found = suffuse.find(LINKS, known, DOCS, query="agriculture")
    assert (found.top(50).join(TOPICS, on="node")["label"] == "farming").mean() > 0.9
    assert found.review(5)["reason_1"].count() == 5
    found.save(tmp_path / "m.npz")
    assert (
        suffuse.load_model(tmp_path / "m.npz").predict(LINKS, attributes=DOCS).top(50).equals(found.top(50))
    )


def test_a_reason_quotes_a_passage():
    listed = by_names().review("farming", 10).join(DOCS, left_on="node", right_on="id")
    quotes = listed.select(
        pl.concat_str("^reason_.*$", ignore_nulls=True).str.extract("its text says “(.*?)”").alias("quote"),
        "text",
    )
    assert all(quote in text.lower() for quote, text in quotes.drop_nulls().rows())
    assert quotes["quote"].count() >= 8


def test_an_explanation_leads_with_no_catch_all():
    result = suffuse.classify(LINKS, TOPICS[::3], attributes=DOCS)
    leaders = [result.explain(node, by_source=True).row(0, named=True) for node in DOCS["id"][1:90:3]]
    assert sum("any node" in row["source"] or "together" in (row["detail"] or "") for row in leaders) <= 3


@pytest.mark.parametrize("links", [LINKS, None], ids=["linked", "no edges"])
@pytest.mark.parametrize("count", [0, 10])
def test_a_saved_model_tags_new_documents(tmp_path, links, count):
    result = by_names(links, few(count) if count else None)
    result.save(tmp_path / "m.npz")
    model = suffuse.load_model(tmp_path / "m.npz")
    assert model.predict(links, attributes=DOCS).to_frame().equals(result.to_frame())
    edges, docs, topics = (
        each.with_columns(
            (pl.lit("new") + pl.col(name)).alias(name)
            for name in each.columns
            if name not in ("text", "label")
        )
        for each in suffuse.example_documents(1)
    )
    new = model.predict(None if links is None else edges, attributes=docs)
    assert share_right(new, topics) > 0.65
    assert new.to_frame()["confidence"].count() == 0


def test_a_saved_model_needs_its_own_weights(folder):
    by_names(text_model=folder, quick=True).save(path := folder / "m.npz")
    with open(folder / "tokenizer.json", "a") as stream:
        stream.write(" ")
    with refused("very weights"):
        suffuse.load_model(path).predict(LINKS, attributes=DOCS)
    assert (
        share_right(suffuse.load_model(path).predict(LINKS, attributes=DOCS, text_model=DEFAULT_MODEL)) > 0.7
    )


def test_a_missing_or_damaged_model(folder):
    (weights := folder / "model_quantized.onnx").write_bytes(weights.read_bytes()[:100_000])
    with refused("not a readable text model"):
        by_names(text_model=folder)
    weights.unlink()
    with refused("model.onnx.*text_model"):
        by_names(text_model=folder)


def test_any_object_with_encode(tmp_path):
    class Wrapped:
        def encode(self, texts):
            return TextModel.open(None).vectors(texts).tolist()

    by_names(text_model=Wrapped()).save(tmp_path / "m.npz")
    model = suffuse.load_model(tmp_path / "m.npz")
    with refused("text_model"):
        model.predict(LINKS, attributes=DOCS)
    assert share_right(model.predict(LINKS, attributes=DOCS, text_model=Wrapped())) > 0.8


class TestCache:
    @pytest.fixture(autouse=True)
    def own_cache(self, meaning, monkeypatch, tmp_path):
        monkeypatch.setenv("SUFFUSE_CACHE", str(tmp_path / "cache"))

    def test_no_text_is_encoded_twice(self, encoded):
        first = TextModel.open(None).vectors(TEXTS * 2)
        assert np.array_equal(TextModel.open(None).vectors([*TEXTS, "new"])[:20], first[:20])
        assert encoded == [*TEXTS, "new"]
        assert cache.cache_file().stat().st_mode & 0o077 == 0
        assert TEXTS[0].encode() not in cache.cache_file().read_bytes()

    @pytest.mark.parametrize("damage", ["file", "vectors", "folder"])
    def test_a_damaged_cache_changes_nothing(self, damage):
        first, path = TextModel.open(None).vectors(TEXTS), cache.cache_file()
        if damage == "file":
            path.write_bytes(b"junk" * 2000)
        elif damage == "vectors":
            with sqlite3.connect(path) as database:
                database.execute("UPDATE vectors SET vector = zeroblob(768)")
        else:
            shutil.rmtree(path.parent)
            Path(path.parent).write_text("in the way")
        assert np.array_equal(TextModel.open(None).vectors(TEXTS), first)

    def test_a_full_cache_drops_the_oldest(self, monkeypatch, encoded):
        monkeypatch.setattr(cache, "MOST_BYTES", 13_100)
        TextModel.open(None).vectors(TEXTS)
        TextModel.open(None).vectors(TEXTS[::-1])
        assert encoded[20:] == TEXTS[9::-1]

    def test_two_runs_share_it(self):
        with ThreadPoolExecutor(2) as pool:
            first, second = pool.map(lambda _: TextModel.open(None).vectors(TEXTS), range(2))
        assert np.array_equal(first, second)


@pytest.mark.filterwarnings("ignore::suffuse.SuffuseWarning")
def test_the_other_tasks_read_meaning(tmp_path):
    values = TOPICS.select("node", value=(pl.col("label") == "music") + pl.int_range(pl.len()) % 7 / 70)[:60]
    with_meaning, words = (
        suffuse.regress(LINKS, values, attributes=DOCS, text_model=each).to_frame() for each in (None, "none")
    )
    errors = [(each["value"] - (TOPICS["label"] == "music")).pow(2).mean() for each in (with_meaning, words)]
    assert errors[0] < errors[1]
    assert suffuse.suggest(LINKS, attributes=DOCS, classes=NAMES).to_frame()["label"].count() == 20
    wrong = TOPICS[:200].with_columns(
        TOPICS[:200]["label"].scatter(5, next(each for each in NAMES if each != TOPICS["label"][5]))
    )
    assert "note005" in suffuse.audit(LINKS, wrong, attributes=DOCS).to_frame()["node"][:10]
    by_names().write_report(tmp_path / "r.html")


@pytest.mark.slow
def test_a_cluster_encodes_its_own_rows(tmp_path):
    LINKS.write_parquet(tmp_path / "e.parquet")
    DOCS.write_parquet(tmp_path / "d.parquet")
    with suffuse.connect(workers=2, threads=1) as client:
        assert (
            share_right(by_names(tmp_path / "e.parquet", None, tmp_path / "d.parquet", client=client)) > 0.8
        )


@pytest.mark.slow
def test_a_job_with_no_prose_imports_none_of_it():
    code = (
        "import sys, suffuse; graph, labels, table = suffuse.example(); suffuse.classify(graph, labels, "
        "attributes=table);"
        "sys.exit(bool({'onnxruntime', 'tokenizers', 'huggingface_hub'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.slow
def test_real_titles_from_their_class_names(shared):
    folder = shared / "data" / "text" / "citeseer-m10"
    nodes = pl.read_csv(folder / "nodes.csv.gz")
    result = by_names(
        pl.read_csv(folder / "edges.csv.gz"), None, nodes["node", "text"], nodes["label"].unique()
    )
    assert share_right(result, nodes) > 0.7
