import shlex
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import suffuse
from suffuse.cli import options
from suffuse.errors import InputError

_WANTED, _EXAMPLES, _LISTED = 7, 10, 100  # the digit to find, from so many examples, in so long a list
_REVIEWED = 5


def _leave(tables: dict[str, Any], folder: Path) -> dict[str, str]:
    """Write the tables, and give their paths. Only the demo's own files are ever replaced."""
    paths = {name: folder / f"{name}.csv" for name in tables}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, path in paths.items():
            if path.exists() and path.read_bytes() != tables[name].write_csv().encode():
                raise InputError(f"{path} is not this demo's own file, so it stays. Choose another --folder.")
    except OSError as error:
        raise InputError(f"Cannot use {folder}: {error.strerror}. Choose another with --folder.") from error
    for name, path in paths.items():
        options.write(tables[name], str(path))
    return {name: str(path) for name, path in paths.items()}


def _payments(folder: Path, seed: int, threads: int | None) -> None:
    import polars as pl

    later, cases = suffuse.example_payments(seed)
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
    )
    listed = result.review("fraud", _REVIEWED).select("node", "probability", "reason_1").iter_rows()
    lines = (
        f"{len(tables['payments']):,} generated payments, and {len(cases):,} closed cases.",
        f"On the newest cases, predicted from earlier ones, the AUC is {result.estimate.auc:.2f}. Look first at:",
        *(f"  {node}, {chance:.0%}: {reason}" for node, chance, reason in listed),
        "Try it yourself:",
        *(f"  {shlex.join(['suffuse', *command])}" for command in commands),
    )
    print("\n".join(lines))


def demo(
    *,
    payments: Annotated[
        bool, Option("--payments", help="Find fraud in a table of dated payments instead.")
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

    if payments:
        _payments(folder, seed, threads)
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
        "Try it yourself:",
        *(f"  {shlex.join(['suffuse', *command])}" for command in commands),
    )
    print("\n".join(lines))
