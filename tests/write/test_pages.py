"""The pages, in a real browser."""

import re
import shutil
from datetime import date

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import first_labels, large_planted

import suffuse
from suffuse.write.charts import shortened

DESKTOP, PHONE = 1280, 390
HOSTILE = '<img src=x onerror="document.title=1"></td>{{ 7*7 }}'
OFF_SCREEN = """() => [...document.querySelectorAll("main *, header *")]
    .filter(each => each.getBoundingClientRect().right > innerWidth + 1 || each.getBoundingClientRect().left < -1)
    .map(each => each.outerHTML.slice(0, 80))"""
pytestmark = pytest.mark.filterwarnings("ignore::suffuse.SuffuseWarning")


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        pytest.skip("Chromium is not on the PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as driver:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
        yield (found := driver.chromium.launch(executable_path=path, args=quiet))
        found.close()


@pytest.fixture
def show(browser):
    """Open a page, which must ask for nothing else and fit the screen."""
    opened = []

    def call(path, width=DESKTOP, **options):
        opened.append(page := browser.new_page(viewport={"width": width, "height": 800}, **options))
        asked = []
        page.on("request", lambda request: asked.append(request.url))
        page.goto(path.as_uri())
        assert [url for url in asked if not url.startswith("data:")] == [path.as_uri()]
        assert page.evaluate(OFF_SCREEN) == []
        assert page.evaluate("[...document.images].every(each => each.naturalWidth > 0)")
        return page

    yield call
    for page in opened:
        page.close()


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    payments, cases = suffuse.example_payments(labelled=True)
    payments.write_csv(folder / "payments.csv")
    cases.write_csv(folder / "cases.csv")
    cases.filter(label="fraud").select("account").write_csv(folder / "frauds.csv")
    accounts = payments.group_by(account="payer").agg(largest=pl.col("amount").max()).sort("account")
    accounts.select("account", branch=pl.format("Branch {}", pl.int_range(pl.len()) % 7)).write_csv(
        folder / "own.csv"
    )
    accounts[::4].write_csv(folder / "values.csv")
    return folder


JOBS = {
    "classify": "classify payments.csv cases.csv --quick",
    "regress": "regress payments.csv values.csv --no-edge-attributes --source payer --target payee --quick",
    "classify-edges": "classify-edges payments.csv --label-column is_fraud",
    "review": "review payments.csv cases.csv --class ok --top 40 --quick --attributes own.csv --join",
    "review of edges": "review payments.csv --edges --label-column is_fraud --class 1 --top 40",
    "find": "find payments.csv frauds.csv --top 40 --quick --attributes own.csv --join",
    "backtest": "backtest payments.csv cases.csv --start 2024-04-10 --quick",
}


@pytest.mark.parametrize("job", JOBS)
def test_a_page_states_the_summary_and_fits_every_screen(run, show, files, monkeypatch, tmp_path, job):
    monkeypatch.chdir(files)
    done = run(*JOBS[job].split(), "-o", tmp_path / "out.csv", "--report", tmp_path / "page.html")
    assert done.status == 0, done.err
    page, said = show(tmp_path / "page.html"), done.err.splitlines()
    answer = page.locator("#answer p").all_inner_texts()
    assert re.search("chance|guessing", answer[0])
    assert answer == [line for line in said if line in answer]
    assert page.locator("#warnings li").count() == sum(line.startswith("warning:") for line in said)
    assert re.search(rf"{date.today():%Y-}.*Edges: payments.csv", page.locator("#inputs").inner_text())
    assert page.locator("h2").all_inner_texts()[-2:] == ["Details", "Terms"]
    if "--join" in JOBS[job]:
        assert page.locator(".card .own dd").first.inner_text().startswith("Branch")
    if "--top" in JOBS[job]:
        table = pl.read_csv(tmp_path / "out.csv")
        assert (
            page.locator(".ranking a").all_inner_texts() == table["id" if "id" in table else "node"].to_list()
        )
        assert page.locator(".card .evidence tbody tr").count() > 80
    phone = show(tmp_path / "page.html", PHONE, color_scheme="dark")
    assert phone.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(26, 26, 26)"
    assert phone.evaluate("[...document.querySelectorAll('td, li')].every(each => each.scrollWidth <= 390)")


@pytest.fixture(scope="module")
def planted():
    return large_planted(1500, 3, degree=5)


@pytest.mark.parametrize("width", [DESKTOP, PHONE])
def test_the_keyboard_goes_from_the_list_to_a_card_and_back(show, planted, tmp_path, width):
    suffuse.classify(planted[0], first_labels(planted[1], 90)).write_review(tmp_path / "list.html", 1, 50)
    page = show(tmp_path / "list.html", width)
    for _ in range(37):
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    card = page.locator(".card").nth(36)
    assert abs(card.bounding_box()["y"]) < 50
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert page.evaluate("document.activeElement.id") == "row-1-37"
    assert 0 <= page.locator("#row-1-37").bounding_box()["y"] < 800


def test_every_link_is_a_path_of_the_graph_and_is_drawn(show, planted, tmp_path):
    graph, truth = planted
    prefix, matrix = "DE8937040044053201", graph.to_scipy()
    edges = graph.to_frame().select(
        pl.format(prefix + "{}0000000000", end).alias(end) for end in ("source", "target")
    )
    labels = {f"{prefix}{node}0000000000": ["ok", "fraud", "ok"][truth[node]] for node in range(45)}
    result = suffuse.classify(edges, labels, method="ppr")
    result.write_review(tmp_path / "list.html", "fraud", 300)
    page, lengths = show(tmp_path / "list.html"), set()
    cards = page.evaluate(
        """[...document.querySelectorAll(".card")].map(card => [
            card.querySelector("bdi").textContent,
            [...card.querySelectorAll(".links li")].map(each => each.textContent),
            [...card.querySelectorAll("svg title")].map(each => each.textContent),
            [...card.querySelectorAll("svg text")].map(each => each.textContent)])"""
    )
    for name, links, drawn, written in cards:
        named = set()
        for link in links:
            known, *through = re.findall(r"DE\d+", link)
            assert (link.startswith("Known fraud "), labels[known]) == (True, "fraud")
            path = [int(each[len(prefix) : -10]) for each in (name, *through, known)]
            assert "more" in link or matrix[path[:-1], path[1:]].all()
            named |= {known, *through}
            lengths.add(len(through))
        assert named <= set(drawn)
        assert len(set(written)) == len(named)
    assert lengths == {0, 1, 2}


def test_text_stays_text(show, planted, tmp_path):
    graph, truth = planted
    edges = graph.to_frame().select(
        *((HOSTILE + pl.col(end).cast(pl.String)).alias(end) for end in ("source", "target")),
        pl.Series(HOSTILE + "amount", np.arange(graph.n_edges) % 97 + 0.5),
    )
    table = pl.DataFrame({"node": [f"{HOSTILE}{node}" for node in range(1500)], HOSTILE: HOSTILE})
    result = suffuse.classify(
        edges, {f"{HOSTILE}{node}": f"{HOSTILE}{truth[node]}" for node in range(90)}, attributes=table
    )
    result.write_review(tmp_path / "list.html", f"{HOSTILE}1", 5, join=True)
    result.write_report(tmp_path / "report.html")
    for name, n_images in (("list", 0), ("report", None)):
        page = show(tmp_path / f"{name}.html", PHONE)
        assert page.locator("script, [onerror]").count() == 0
        assert n_images in (None, page.locator("img").count())
        assert (
            f"{HOSTILE}1" in page.locator("td").all_inner_texts()
            or HOSTILE in page.locator("h1").inner_text()
        )
    assert len(set(page.locator("figure.large li").all_inner_texts())) == 3


def test_warnings_come_first_with_the_figure_for_chance(show, planted, tmp_path):
    shuffled = dict(enumerate(np.random.default_rng(0).integers(2, size=300).tolist()))
    suffuse.classify(planted[0], shuffled).write_review(tmp_path / "list.html", 1)
    first = show(tmp_path / "list.html").locator("main section").first.inner_text()
    assert re.search("Before you trust.*says little.*guessing gets 0.50", first, re.DOTALL)


def test_a_list_shows_its_own_class_figure(show, planted, tmp_path):
    graph, truth = planted
    result = suffuse.classify(graph, first_labels(truth, 200))
    for label, precision in result.estimate.by_class["label", "average_precision"].iter_rows():
        result.write_review(tmp_path / "list.html", label, 1)
        assert f"for {label}: {precision:.2f}" in show(tmp_path / "list.html").locator("#answer").inner_text()


def test_an_empty_list_and_a_long_one_say_what_they_leave_out(show, tmp_path):
    graph, truth = large_planted(6000, 2)
    result = suffuse.classify(graph, first_labels(truth, 200), quick=True)
    result.write_review(tmp_path / "none.html", 1, seen=list(range(6000)))
    assert "The list is empty" in show(tmp_path / "none.html").inner_text("main")
    result.write_review(tmp_path / "many.html", 1, 5000)
    assert "shows the first 300, and leaves out 4,700" in show(tmp_path / "many.html", PHONE).inner_text(
        "main"
    )
    assert (tmp_path / "many.html").stat().st_size < 2**21


def test_every_one_of_500_classes_is_listed_with_the_weakest_first(show, tmp_path):
    graph, truth = large_planted(5000, 500)
    result = suffuse.classify(graph, first_labels(truth, 2500), method="ppr")
    result.write_report(tmp_path / "report.html")
    page = show(tmp_path / "report.html", PHONE)
    recalls = [
        float(each) for each in page.locator("td[data-heading=Recall]").all_text_contents() if each != "none"
    ]
    assert page.locator("td[data-heading=Class]").count() == len(result.classes) > 490
    assert (recalls, recalls[0] < recalls[-1]) == (sorted(recalls), True)
    assert "Only the 20 weakest classes are drawn" in page.inner_text("main")


@given(st.lists(st.tuples(st.text("ab", max_size=30), st.text("ab", max_size=30)), max_size=8))
def test_shortened_names_stay_distinct(parts):
    names = [f"GB29NWBK6016{middle}13319268{end}" for middle, end in parts]
    assert len(set(shortened(names, 14))) == len(set(names))
