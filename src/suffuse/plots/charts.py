"""Charts of results. Each draws on the axes that it is given."""

from collections.abc import Callable
from typing import Any

import polars as pl

from suffuse.errors import InputError, import_extra
from suffuse.io.files import PathLike, check_writable, extension_of, replacing

Axes = Any
FIGURE_EXTENSIONS = ("png", "svg", "pdf")
INK = "#1f6fb2"


def page(*drawers: Callable[[Axes], None], size: tuple[float, float] = (5.2, 3.8)) -> Any:
    """A Matplotlib figure with a panel for each drawer, side by side. It needs no display."""
    figure = import_extra("matplotlib.figure", "plot").Figure(
        (size[0] * len(drawers), size[1]), layout="constrained"
    )
    for draw, axes in zip(drawers, figure.subplots(1, len(drawers), squeeze=False)[0], strict=True):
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
