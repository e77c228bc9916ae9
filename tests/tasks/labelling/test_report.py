import base64
import sys
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from samples import ENDS_CSV, TRIANGLES_CSV, first_labels, large_planted
from sklearn.metrics import confusion_matrix

import suffuse
from suffuse.assess import diagnostics

HOSTILE = ["<script>alert(1)</script>", r"$\frac{a$ & $", "_日本語\x07"]
TITLES = [
    "Confusion matrix",
    "Calibration",
    "Precision against recall",
    "Labelled nodes by degree",
    "Labelled nodes by labels nearby",
    "Class sizes",
    "Evidence",
    "Step weights",
    "Graph signature",
    "Map of the nodes",
]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.figures = set(), "", {}
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "img":
            found = dict(attributes)
            drawing = base64.b64decode(found["src"].removeprefix("data:image/svg+xml;base64,"), validate=True)
            self.figures[found["alt"]] = list(ElementTree.fromstring(drawing).itertext())

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def job():
    graph, truth = large_planted(300, 3)
    return graph, first_labels(truth, 120)


def test_the_page_shows_everything_and_keeps_text_as_text(run, job, tmp_path):
    graph, labels = job
    named = {
        f'<img src=x onerror="{node}">': HOSTILE[(label + (node == 7)) % 3] for node, label in labels.items()
    }
    edges = graph.to_frame().select(
        pl.format('<img src=x onerror="{}">', name).alias(name) for name in ("source", "target")
    )
    edges.write_parquet(tmp_path / "edges.parquet")
    pl.DataFrame({"node": list(named), "label": list(named.values())}).write_parquet(
        tmp_path / "labels.parquet"
    )
    done = run(
        "classify", tmp_path / "edges.parquet", tmp_path / "labels.parquet", "--report", tmp_path / "r.html"
    )
    assert done.status == 0
    assert "warning" not in done.err
    page = Page(tmp_path / "r.html")
    assert list(page.figures) == TITLES
    assert not page.tags & {"script", "iframe"}
    assert '<img src=x onerror="7">' in page.text
    assert next(line for line in done.err.splitlines() if "Expected accuracy" in line) in page.text
    assert {HOSTILE[1], r"_日本語\x07"} <= set(page.figures["Class sizes"])
    assert page.text.count(HOSTILE[1]) > 2


@pytest.mark.filterwarnings("ignore::suffuse.SuffuseWarning")
@pytest.mark.parametrize(
    ("labels", "options", "count"),
    [
        ({0: "a", 1: "b", "stray": "c"}, {"method": "harmonic"}, 2),
        ({0: "a", 1: "a"}, {}, 3),
        (
            {node: [node % 3, 3 + node % 40] for node in range(200)},
            {"method": "adadif", "min_confidence": 0.9},
            9,
        ),
    ],
)
def test_odd_jobs(job, tmp_path, labels, options, count):
    suffuse.classify(job[0], labels, **options).write_report(tmp_path / "r.html")
    assert len(Page(tmp_path / "r.html").figures) == count


def test_the_same_job_gives_the_same_bytes(run, write, tmp_path):
    files = write("edges.csv", TRIANGLES_CSV), write("labels.csv", ENDS_CSV)
    for name in ("a.html", "b.html"):
        run("classify", *files, "--report", tmp_path / name)
    assert (tmp_path / "a.html").read_bytes() == (tmp_path / "b.html").read_bytes()


def test_a_report_that_cannot_be_made_is_refused_before_the_work(run, monkeypatch, tmp_path):
    assert ".html" in run("classify", "none.csv", "none.csv", "--report", tmp_path / "r.pdf").err
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert (
        'pip install ".[plot]"'
        in run("classify", "none.csv", "none.csv", "--report", tmp_path / "r.html").err
    )


def test_diagnostics_agree_with_the_estimate(job):
    graph, labels = job
    result = suffuse.classify(graph, {node: (label + (node % 5 == 0)) % 3 for node, label in labels.items()})
    held_out = result._prediction.held_out
    expected = confusion_matrix(held_out.target.indicator.argmax(axis=1), held_out.scores.argmax(axis=1))
    np.testing.assert_array_equal(diagnostics.confusion(result._prediction), expected)
    found = diagnostics.reliability(result._prediction)
    assert np.average(found.accuracy, weights=found.sizes) == pytest.approx(result.estimate.accuracy)
    assert np.average(found.confidence, weights=found.sizes) == pytest.approx(
        result.estimate.accuracy, abs=0.05
    )


RESULTS = {
    "classify": lambda graph, labels: suffuse.classify(graph, labels),
    "audit": lambda graph, labels: suffuse.audit(graph, labels),
    "rank": lambda graph, _: suffuse.rank(graph, 0),
    "cluster": lambda graph, _: suffuse.cluster(graph, 0),
    "push": lambda graph, _: suffuse.local_pagerank(graph, 0),
    "embed": lambda graph, _: suffuse.embed(graph, dim=8),
    "local": lambda graph, _: suffuse.local_eigenvectors(graph, 0),
    "recommend": lambda graph, _: suffuse.recommend(graph.to_scipy()),
    "recommender": lambda graph, _: suffuse.fit_recommender(graph.to_scipy()),
}


@pytest.mark.parametrize("name", RESULTS)
def test_every_result_draws_and_describes_itself(job, name):
    result = RESULTS[name](*job)
    figure = result.plot()
    assert figure._repr_png_().startswith(b"\x89PNG")
    assert figure.axes[0].has_data()
    assert repr(result).startswith(f"{type(result).__name__}(")
    assert len(repr(result)) < 160
