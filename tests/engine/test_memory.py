"""Jobs that do not fit in memory give the results of those that do."""

import numpy as np
import polars as pl
import pytest
from samples import ENDS_CSV, TRIANGLES_CSV, first_labels, large_planted

import suffuse
from suffuse.engine import memory, operator
from suffuse.graph import edges as graph_edges


@pytest.fixture
def leave_free(monkeypatch):
    def call(size):
        for module in (memory, operator, graph_edges):
            monkeypatch.setattr(module, "NEGLIGIBLE", 0)
            monkeypatch.setattr(module, "free_bytes", lambda: size)

    return call


@pytest.mark.parametrize(
    ("text", "size"), [("6GB", 6 * 10**9), ("512 MiB", 2**29), ("1.5g", 15 * 10**8), (12345, 12345)]
)
def test_sizes(text, size):
    assert memory.parse_size(text) == size


@pytest.mark.parametrize(
    ("size", "message"), [("lots", "such as 6GB"), ("-1GB", "such as 6GB"), ("6", "no room")]
)
def test_bad_limits(run, write, size, message):
    done = run("classify", write("e.csv", TRIANGLES_CSV), write("l.csv", ENDS_CSV), f"--memory={size}")
    assert done.status == 2
    assert message in done.err


@pytest.mark.parametrize("method", ["adadif", "ppr", "heat", "auto"])
def test_classes_in_tiles_give_the_same_table(leave_free, monkeypatch, method):
    monkeypatch.setattr("suffuse.learn.stack.plan._MOST_EMBEDDED", 0)
    graph, truth = large_planted(20_000, 13)
    labels = first_labels(truth, 130)
    whole = suffuse.classify(graph, labels, method=method)
    expected = whole.to_frame()
    leave_free(2_600_000)
    assert len(graph.operator.tiles(13, 4)) > 1
    tiled = suffuse.classify(graph, labels, method=method)
    np.testing.assert_allclose(tiled.scores, whole.scores, rtol=1e-5, atol=1e-12)
    assert tiled.to_frame()["label"].equals(expected["label"])
    np.testing.assert_allclose(tiled.to_frame()["confidence"], expected["confidence"], atol=1e-4)


def test_a_method_without_tiles_names_those_with(leave_free):
    graph, truth = large_planted(20_000, 13)
    leave_free(2_600_000)
    with pytest.raises(suffuse.InputError, match="These methods take less: auto"):
        suffuse.classify(graph, first_labels(truth, 130), method="harmonic")


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("directed", [False, True])
def test_edges_sorted_in_passes_give_the_same_matrix(leave_free, monkeypatch, tmp_path, weighted, directed):
    rng = np.random.default_rng(0)
    edges = pl.DataFrame(rng.integers(400, size=(20_000, 2)), ["source", "target"])
    edges = edges.with_columns(weight=rng.integers(3, size=len(edges)) / 2) if weighted else edges
    edges.write_csv(path := tmp_path / "edges.csv")
    options = {"directed": directed, "duplicates": "mean"}
    expected = suffuse.read_graph(path, **options)
    spans, build = [], graph_edges.build_rows
    monkeypatch.setattr(graph_edges, "build_rows", lambda *given: spans.append(given[1]) or build(*given))
    leave_free(300_000)
    graph = suffuse.read_graph(path, **options)
    assert len(spans) > 2
    assert graph.nodes == expected.nodes
    assert graph.to_frame().equals(expected.to_frame())


def test_a_folder_or_pattern_is_one_table(run, write, tmp_path):
    (tmp_path / "parts").mkdir()
    lines = TRIANGLES_CSV.splitlines(keepends=True)
    for name, part in {"one.csv": lines[:3], "two.csv": lines[3:], "none.csv": []}.items():
        write(f"parts/{name}", "source,target\n" + "".join(part))
    write("parts/_SUCCESS", "")
    labels = write("labels.csv", ENDS_CSV)
    expected = run("classify", write("edges.csv", TRIANGLES_CSV), labels).out
    assert run("classify", tmp_path / "parts", labels).out == expected
    assert run("classify", tmp_path / "parts" / "*.csv", labels).out == expected
    assert "matches no file" in run("classify", tmp_path / "parts" / "*.tsv", labels).err


def test_parts_must_be_alike(write, tmp_path):
    write("one.csv", "source,target\na,b\n")
    write("two.csv", "source,target,weight\nb,c,2\n")
    with pytest.raises(suffuse.InputError, match="only one has weights"):
        suffuse.read_graph(tmp_path)
