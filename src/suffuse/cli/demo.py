import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import suffuse
from suffuse.cli import options
from suffuse.cli.terminal import say
from suffuse.errors import InputError

_WANTED, _EXAMPLES, _LISTED = 7, 10, 100  # the digit to find, from so many examples, in so long a list
_REVIEWED, _NEXT_WEEK = 5, 40


def _leave(tables: dict[str, Any], folder: Path) -> dict[str, str]:
    """Write the tables, and give their paths. Only the demo's own files are ever replaced."""
    paths = {
        name: folder / f"{name}.{'txt' if isinstance(each, str) else 'csv'}" for name, each in tables.items()
    }
    texts = {name: each if isinstance(each, str) else each.write_csv() for name, each in tables.items()}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, path in paths.items():
            if path.exists() and path.read_bytes() != texts[name].encode():
                raise InputError(f"{path} is not this demo's own file, so it stays. Choose another --folder.")
        for name, path in paths.items():
            path.write_bytes(texts[name].encode())
    except OSError as error:
        raise InputError(f"Cannot use {folder}: {error.strerror}. Choose another with --folder.") from error
    say(f"Wrote {', '.join(path.name for path in paths.values())} to {folder}")
    return {name: str(path) for name, path in paths.items()}


def _say_with_commands(lines: Iterable[str], *commands: list[str]) -> None:
    print(*lines, "Try it yourself:", *(f"  {shlex.join(['suffuse', *each])}" for each in commands), sep="\n")


def _documents(folder: Path, seed: int) -> None:
    """It only writes files, since a job would first download the sentence encoder."""
    links, documents, topics = suffuse.example_documents(seed)
    earlier = documents[:-_NEXT_WEEK]
    tables = {
        "links": links.filter(links["source"].is_in(earlier["id"].to_list())),
        "docs": earlier,
        "links-next-week": links,
        "docs-next-week": documents,
        "topics": "".join(f"{each}\n" for each in topics["label"].unique().sort()),
        "true-topics": topics,
    }
    paths = _leave(tables, folder)
    given = [paths["links"], "--attributes", paths["docs"]]
    _say_with_commands(
        [f"{len(earlier)} generated notes that link to each other, and the names of their six topics."],
        ["classify", *given, "--classes", paths["topics"], "-o", str(folder / "tagged.csv")],
        ["find", *given, "--query", "crop rotation", "--top", "20"],
    )


def _payments(folder: Path, seed: int, threads: int | None) -> None:
    import polars as pl

    later, cases = suffuse.example_payments(seed, labelled=True)
    tables = {
        "payments": later.filter(pl.col("date") < pl.col("date").max()),
        "payments-next-day": later,
        "cases": cases,
    }
    paths = _leave(tables, folder)
    result = suffuse.classify(tables["payments"], cases, seed=seed, threads=threads)
    assert result.estimate is not None
    given = [paths["payments"], paths["cases"]]
    model, today = str(folder / "model.npz"), str(folder / "today.csv")
    commands = (
        ["backtest", *given, "-o", str(folder / "backtest.csv")],
        ["review", *given, "--class", "fraud", "--save", model, "-o", today],
        ["review", paths["payments-next-day"], "--load", model, "--class", "fraud", "--seen", today],
        ["classify-edges", paths["payments"], "--label-column", "is_fraud", "-o", str(folder / "scored.csv")],
    )
    listed = result.review("fraud", _REVIEWED).select("node", "probability", "reason_1").iter_rows()
    lines = (
        f"{len(tables['payments']):,} generated payments, and {len(cases):,} closed cases.",
        f"On the newest cases, predicted from earlier ones, the AUC is {result.estimate.auc:.2f}. Look first at:",
        *(f"  {node}, {chance:.0%}: {reason}" for node, chance, reason in listed),
    )
    _say_with_commands(lines, *commands)


def demo(
    *,
    payments: Annotated[
        bool, Option("--payments", help="Find fraud in a table of dated payments instead.")
    ] = False,
    documents: Annotated[
        bool, Option("--documents", help="Leave linked notes to tag by topic instead.")
    ] = False,
    folder: Annotated[Path, Option(help="Where to leave the files.")] = Path("suffuse-demo"),
    seed: options.Seed = 0,
    threads: options.Threads = None,
) -> None:
    """Try classify, find and suggest on 1,797 handwritten digits, and leave their files.

    Example: suffuse demo --payments --folder .
    """
    import numpy as np
    import polars as pl
    from sklearn.datasets import load_digits

    if documents:
        _documents(folder, seed)
    if payments:
        _payments(folder, seed, threads)
    if documents or payments:
        return
    graph, labels, attributes = suffuse.example(seed)
    digits = load_digits().target
    examples = np.flatnonzero(digits == _WANTED)[:_EXAMPLES]
    tables = {
        "edges": graph.to_frame(),
        "nodes": attributes,
        "labels": labels,
        "examples": pl.DataFrame({"node": examples}),
    }
    paths = _leave(tables, folder)

    def accuracy(table: pl.DataFrame | None) -> str:
        result = suffuse.classify(graph, labels, attributes=table, seed=seed, threads=threads)
        predicted = result.to_frame().filter(pl.col("status") != "given")
        return f"{(predicted['label'].to_numpy() == digits[predicted['node']]).mean():.1%}"

    found = suffuse.find(graph, examples, attributes, seed=seed, threads=threads).top(_LISTED)["node"]
    hits = (digits[found] == _WANTED).sum()
    batch = suffuse.suggest(graph, labels, 5, attributes=attributes, seed=seed, threads=threads).nodes
    given = [paths["edges"], paths["labels"], "--attributes", paths["nodes"]]
    commands = (
        ["find", paths["edges"], paths["examples"], "--top", "10"],
        ["suggest", *given],
        ["classify", *given, "-o", str(folder / "predictions.csv")],
    )
    lines = (
        f"The graph links {len(digits):,} digits by their left halves, and the table holds their right halves.",
        f"classify: from {len(labels)} labels, {accuracy(attributes)} of the others are right; "
        f"by the graph alone, {accuracy(None)}.",
        f"find: from {len(examples)} examples of a {_WANTED}, {hits} of the first {_LISTED} are too.",
        f"suggest: label next the nodes {', '.join(map(str, batch))}.",
    )
    _say_with_commands(lines, *commands)
