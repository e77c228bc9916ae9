"""Writing the table of `classify` or `regress`."""

from typing import Any

import suffuse
from suffuse.cli import options, scale
from suffuse.cli.terminal import say
from suffuse.errors import counted, show_some, warn


def _say_statuses(counts: dict[str, int], result: Any) -> None:
    listed = ", ".join(f"{count:,} {status}" for status, count in sorted(counts.items()))
    say(f"{'Labels' if getattr(result, 'multi_label', False) else 'Nodes'}: {listed}")


def write_parts(result: Any, output: str | None) -> None:
    _say_statuses(result.status_counts(), result)
    scale.write_folder(result, output)


def write_table(
    result: Any, output: str | None, tables: list["suffuse.AttributeTable"], **columns: bool
) -> None:
    """With any of the user's `tables`, the predictions are joined to the one that covers them best."""
    from suffuse.tasks.joining import best_table

    table = result.to_frame(**({} if tables else columns))
    _say_statuses(dict(table["status"].value_counts().iter_rows()), result)
    if tables:
        own = best_table(tables, table["node"], result.graph.ids) if len(tables) > 1 else tables[0]
        if others := [each.table.origin for each in tables if each is not own]:
            say(
                f"The predictions are joined to {own.table.origin}, without the columns of {', '.join(others)}."
            )
        count, table = table["node"].n_unique(), result.join(own, **columns)
        if renamed := [name for name in table.columns[own.table.width :][:3] if name[-1].isdigit()]:
            say(f"The table has columns so named already, so the new ones are {show_some(renamed)}.")
        if (absent := count - len(table)) > 0:
            warn(
                f"{own.table.origin} has no row for {counted(absent, 'node')}. To get them all, leave out --join."
            )
    options.write(table, output)


def write_report(result: Any, path: str | None) -> None:
    if path is not None:
        result.write_report(path)
        say(f"Wrote the report to {path}")
