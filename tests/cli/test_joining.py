"""What `--join` does with several tables, and with tables as people type them."""

import pytest

NODES = range(40)


@pytest.fixture
def job(write):
    edges = "".join(
        f"u{node},u{(node + step) % 40}\nu{node},d{node // 5}\n" for node in NODES for step in (1, 2)
    )
    labels = "".join(f"u{node},{'fraud' if node < 20 else 'ok'}\n" for node in NODES[::3])
    return write("e.csv", f"source,target\n{edges}"), write("l.csv", f"node,label\n{labels}")


def table(write, name, column, title=""):
    rows = "".join(f"u{node},{node % 7},{'NS'[node % 2]}\n" for node in NODES)
    return write(name, f"{title}account,{column},{column}_kind\n{rows}")


def test_the_tables_about_the_output_are_joined(run, write, job):
    devices = write("d.csv", "device,os\n" + "".join(f"d{at},{'ab'[at % 2]}\n" for at in range(8)))
    ages, sizes = table(write, "a.csv", "age"), table(write, "s.csv", "size")
    options = [
        *(part for each in (devices, ages, sizes) for part in ("--attributes", each)),
        "--only",
        ages,
        "--join",
    ]
    listed = run("review", *job, *options, "--class", "fraud")
    assert list(listed.rows[0])[-4:] == ["age", "age_kind", "size", "size_kind"]
    assert "os" not in listed.rows[0]
    done = run("classify", *job, *options)
    assert (len(done.rows), list(done.rows[0])[:2]) == (40, ["account", "age"])
    assert "without the columns of" in done.err


@pytest.mark.parametrize(
    "title", ["Accounts, March 2024\n", "Export of 2024, confidential\n\n", "A, b, c, d\n"]
)
def test_a_title_with_a_comma_is_skipped(run, write, job, title):
    clean, titled = (
        run("classify", *job, "--attributes", table(write, "a.csv", "age", each), "--join")
        for each in ("", title)
    )
    assert (titled.status, titled.out) == (0, clean.out)


def test_the_dates_of_examples_are_no_sets(run, write, job):
    examples = write("x.csv", "account,decided\nu1,2024-01-01\nu2,2024-01-01\nu3,2024-02-01\n")
    done = run("find", job[0], examples)
    assert ("set" in done.rows[0], "one set" in done.err) == (False, True)
