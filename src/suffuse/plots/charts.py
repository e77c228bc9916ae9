"""Charts of results. Each draws on the axes that it is given."""

import io
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from suffuse.engine.arrays import Array, Floats
from suffuse.errors import InputError, import_extra
from suffuse.io.files import PathLike, check_writable, extension_of, replacing

Axes = Any
Drawer = Callable[[Axes], None]
FIGURE_EXTENSIONS = ("png", "svg", "pdf")
INK = "#1f6fb2"


def _as_png(figure: Any) -> bytes:
    figure.savefig(stream := io.BytesIO(), format="png")
    return stream.getvalue()


def page(*drawers: Drawer, size: tuple[float, float] = (5.2, 3.8)) -> Any:
    """A Matplotlib figure with a panel for each drawer, in rows of two. It needs no display."""
    columns, rows = min(2, len(drawers)), -(-len(drawers) // 2)
    figure = import_extra("matplotlib.figure", "plot").Figure(
        (size[0] * columns, size[1] * rows), layout="constrained"
    )
    # Notebooks know how to show a figure only once pyplot has been used.
    figure._repr_png_ = partial(_as_png, figure)
    for place, draw in enumerate(drawers, 1):
        axes = figure.add_subplot(rows, columns, place)
        axes.spines[["top", "right"]].set_visible(False)
        draw(axes)
    return figure


def check_figure_path(path: PathLike) -> None:
    if extension_of(path) not in FIGURE_EXTENSIONS:
        raise InputError(
            f"Cannot write {path}: a plot's extension must be one of .{', .'.join(FIGURE_EXTENSIONS)}."
        )
    import_extra("matplotlib", "plot")
    check_writable(path)


def save_figure(figure: Any, path: PathLike) -> None:
    with replacing(path) as stream:
        figure.savefig(stream, format=extension_of(path), dpi=130)


def profile(axes: Axes, table: pl.DataFrame, column: str) -> None:
    shown = table.filter(pl.col(column).is_finite())
    axes.plot(shown["size"], shown[column], ".-" if column == "conductance" else ".", color=INK, ms=4, lw=1)
    title = "Network community profile" if column == "conductance" else "Conductance ratio profile"
    if len(shown):
        axes.set(xscale="log", yscale="log")
    axes.set(xlabel="nodes in the set", ylabel=column, title=title)


def falling(axes: Axes, values: Array, name: str, *, among: str = "node", log: bool = True) -> None:
    """Values by their rank. Long tails are thinned."""
    ordered = -np.sort(-values[values > 0] if log else -values)
    ranks = (
        np.unique(np.geomspace(1, len(ordered), 2000).round().astype(int))
        if len(ordered)
        else np.empty(0, int)
    )
    axes.plot(ranks, ordered[ranks - 1], ".-", color=INK, ms=3, lw=1)
    axes.set(xlabel=f"{among}s, highest first", ylabel=name, title=f"{name.capitalize()} by rank")
    if log and len(ordered):
        axes.set(xscale="log", yscale="log")


def by_step(axes: Axes, values: Floats, name: str, title: str) -> None:
    axes.plot(np.arange(1, len(values) + 1), values, "o-", color=INK, ms=4)
    axes.locator_params("x", integer=True)
    axes.set(xlabel="walk length", ylabel=name, title=title, ylim=(min(0, values.min()), None))


def sweep(axes: Axes, conductances: Floats) -> None:
    axes.plot(np.arange(1, len(conductances) + 1), conductances, ".-", color=INK, ms=3, lw=1)
    axes.locator_params("x", integer=True)
    axes.set(
        xlabel="members, by falling score",
        ylabel="conductance",
        title="Conductance as the cluster grows",
        ylim=(0, 1.03),
    )


def scatter(axes: Axes, points: Floats, title: str) -> None:
    axes.scatter(*points.T, s=6, color=INK, linewidths=0, alpha=0.7, rasterized=True)
    axes.set(title=title, xticks=[], yticks=[])


def recall(axes: Axes, ranks: dict[str, Floats], n_nodes: int) -> None:
    """`ranks` holds the places of held-out examples, by the name of the ranking."""
    lengths = np.unique(np.geomspace(1, n_nodes, 200).round())
    for (name, places), colour in zip(ranks.items(), (INK, "grey"), strict=True):
        axes.plot(
            lengths,
            np.searchsorted(np.sort(places), lengths, "right") / max(1, len(places)),
            color=colour,
            label=name,
        )
    axes.legend(frameon=False)
    axes.set(
        xlabel="nodes taken", ylabel="held-out recall", title="Recall by rank", xscale="log", ylim=(0, 1.02)
    )


def spread(axes: Axes, ranks: Floats, trait: str) -> None:
    """`ranks` are the labelled nodes' among the others, from 0 to 1."""
    axes.plot([0, 1], [0, 1], "--", color="grey", lw=1)
    values, counts = np.unique(ranks.round(3), return_counts=True)
    axes.plot([0, *values, 1], [0, *(np.cumsum(counts) - counts / 2) / len(ranks), 1], color=INK)
    axes.set(
        xlabel="share of other nodes below",
        ylabel="share of labelled nodes below",
        title=f"Labelled nodes by {trait}",
    )


def against(axes: Axes, given: Floats, predicted: Floats, *, log: bool) -> None:
    ends = [given.min(), given.max()]
    axes.plot(ends, ends, "--", color="grey", lw=1)
    axes.scatter(given, predicted, s=8, color=INK, linewidths=0, alpha=0.6, rasterized=True)
    scale = ("log" if given.min() > 0 else "symlog") if log else "linear"
    axes.set(
        xlabel="held-out value",
        ylabel="predicted",
        title="Predicted against held out",
        xscale=scale,
        yscale=scale,
    )


def by_period(axes: Axes, periods: pl.DataFrame, columns: list[str]) -> None:
    for name, colour in zip(columns, (INK, "#c2571a", "grey"), strict=False):
        axes.plot(
            periods["start"].to_numpy(),
            periods[name].to_numpy(),
            "o-",
            ms=4,
            color=colour,
            label=name.replace("_", " "),
        )
    axes.legend(frameon=False)
    axes.tick_params("x", labelrotation=30)
    axes.set(xlabel="start of the period", title="On what came next")
