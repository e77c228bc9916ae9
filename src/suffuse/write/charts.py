"""Charts of results. Each draws on the axes that it is given."""

import io
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from itertools import takewhile
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from suffuse.engine.arrays import Array, Floats, Ints, Mask
from suffuse.errors import import_extra, printable
from suffuse.read.files import PathLike, extension_of
from suffuse.write.files import check_output, replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure
else:
    Figure = Any  # Matplotlib is an extra, and slow to load.

Axes = Any
Drawer = Callable[[Axes], None]
INK = "#1f6fb2"
MOST_CLASSES = 20  # There are no more colours that can be told apart.
_LONGEST_NAME = 22  # characters; more would squeeze the chart
_PALE = (0.89, 0.89, 0.89, 1.0)


class Reliability(NamedTuple):
    """For groups of held-out nodes, by rising confidence."""

    confidence: Floats
    accuracy: Floats
    sizes: Floats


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


def hits(axes: Axes, starts: Sequence[str], found: Floats, by_chance: Floats) -> None:
    places = np.arange(len(starts))
    axes.bar(places - 0.2, found, 0.4, color=INK, label="hits in the list")
    axes.bar(places + 0.2, by_chance, 0.4, color="grey", label="by chance")
    axes.set_xticks(places, starts, fontsize=8, rotation=45, ha="right", rotation_mode="anchor")
    axes.legend(frameon=False)
    axes.set(xlabel="start of the period", title="Hits against chance")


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
    for at, start in enumerate(periods.filter(pl.col(columns[0]).is_null())["start"].to_numpy()):
        axes.axvline(
            start, color=_PALE, lw=6, zorder=0, label=None if at else "no figure: the labels are all alike"
        )
    axes.legend(frameon=False)
    axes.tick_params("x", labelrotation=30)
    axes.set(xlabel="start of the period", title="On what came next")


def shortened(texts: Sequence[str], most: int) -> list[str]:
    """Cut long texts to about `most` characters, and keep the parts in which they differ."""
    head = most // 3

    def cut(text: str, start: int) -> str:
        end = start + most - head - 1
        return text if len(text) <= most else f"{text[:head]}…{text[start:end]}{'…' * (end < len(text))}"

    short = {each: cut(each, len(each) - (most - head - 1)) for each in texts}
    alike = defaultdict(list)
    for text, own in short.items():
        alike[own].append(text)
    for group in (each for each in alike.values() if len(each) > 1):
        shared = sum(1 for _ in takewhile(lambda letters: len(set(letters)) == 1, zip(*group, strict=False)))
        short |= {each: cut(each, max(head, shared - 2)) for each in group}
    counts = Counter(short.values())
    return [each if counts[short[each]] > 1 else short[each] for each in texts]


def _names(classes: Sequence[Any]) -> list[str]:
    """Shorten the names, and escape the dollar signs that would start a formula."""
    texts = shortened([printable(str(each)) for each in classes], _LONGEST_NAME)
    return [each.replace("$", r"\$") for each in texts]


def take_legend(axes: Axes) -> list[tuple[str, str]]:
    """Remove any legend, and give its colours and names."""
    from matplotlib.colors import to_hex

    if (legend := axes.get_legend()) is None:
        return []
    legend.remove()
    return [
        (
            to_hex(handle.get_color() if hasattr(handle, "get_color") else handle.get_facecolor()),
            text.get_text().replace(r"\$", "$"),
        )
        for handle, text in zip(legend.legend_handles, legend.get_texts(), strict=True)
    ]


def _colours() -> Floats:
    from matplotlib import colormaps

    return colormaps["tab20"](np.r_[0:20:2, 1:20:2])


def _legend(axes: Axes, handles: Sequence[Any], names: Sequence[str]) -> None:
    # A legend drops names that start with an underscore, so they are set afterwards.
    legend = axes.legend(
        handles, ["x"] * len(handles), frameon=False, fontsize=8, loc="center left", bbox_to_anchor=(1, 0.5)
    )
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(name)


def evidence(axes: Axes, sources: Sequence[str], weights: Floats) -> None:
    bars = axes.barh(range(len(sources)), weights, color=INK)
    axes.bar_label(bars, [f"{weight:.0%}" for weight in weights], padding=2, fontsize=8)
    axes.set_yticks(range(len(sources)), sources, fontsize=8)
    axes.invert_yaxis()
    axes.set(xlabel="weight", title="Evidence", xlim=(0, 1.15 * weights.max()))


def precision_recall(axes: Axes, classes: Sequence[Any], curves: Sequence[tuple[Floats, Floats]]) -> None:
    lines = []
    for (recall, precision), colour in zip(curves, _colours(), strict=False):
        # Each curve starts level from no recall; a class that was never held out has none.
        lines += axes.step(
            np.append(0 * recall[:1], recall), np.append(precision[:1], precision), color=colour, lw=1.3
        )
    _legend(axes, lines, _names(classes))
    axes.set(
        xlabel="recall", ylabel="precision", title="Precision against recall", xlim=(0, 1.02), ylim=(0, 1.02)
    )


def sizes(axes: Axes, classes: Sequence[Any], given: Ints, predicted: Ints) -> None:
    places = np.arange(len(classes))
    axes.barh(places, given, color="#e08a1e", label="given")
    bars = axes.barh(places, predicted, left=given, color=INK, label="predicted")
    axes.bar_label(bars, [f"{count:,}" for count in given + predicted], padding=2, fontsize=8)
    axes.set_yticks(places, _names(classes), fontsize=8)
    axes.invert_yaxis()
    axes.locator_params("x", nbins=4, integer=True)
    axes.set(xlabel="nodes", title="Class sizes", xlim=(0, 1.15 * (given + predicted).max()))
    axes.legend(frameon=False, fontsize=8, ncols=2, loc="upper right", bbox_to_anchor=(1, -0.14))


def step_weights(axes: Axes, classes: Sequence[Any], weights: Floats) -> None:
    most, signed = np.abs(weights).max(), weights.min() < 0
    extent = (0.5, weights.shape[1] + 0.5, len(classes) - 0.5, -0.5)
    image = axes.imshow(
        weights,
        "RdBu" if signed else "Blues",
        vmin=-most * signed,
        vmax=most,
        aspect="auto",
        extent=extent,
        interpolation="nearest",
    )
    axes.figure.colorbar(image, label="weight")
    axes.set_yticks(range(len(classes)), _names(classes), fontsize=8)
    axes.locator_params("x", integer=True)
    axes.set(xlabel="walk length", title="Step weights")


def confusion(axes: Axes, classes: Sequence[Any], counts: Floats, totals: Floats) -> None:
    shares = counts / totals.clip(1)[:, None]
    axes.imshow(shares, "Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    for row, column in np.argwhere(counts > 0.5):
        colour = "white" if shares[row, column] > 0.55 else "black"
        axes.text(
            column,
            row,
            f"{counts[row, column]:.0f}",
            color=colour,
            ha="center",
            va="center",
            fontsize=8 if len(classes) < 13 else 6,
        )
    axes.set_yticks(range(len(classes)), names := _names(classes), fontsize=8)
    slanted = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if max(map(len, names)) > 2 else {}
    axes.set_xticks(range(len(classes)), names, fontsize=8, **slanted)
    axes.set(xlabel="predicted", ylabel="given", title="Confusion matrix")


def calibration(axes: Axes, found: Reliability) -> None:
    # Agresti and Coull's spread, which a group that is all right does not shrink to nothing.
    centre = (found.accuracy * found.sizes + 2) / (found.sizes + 4)
    errors = np.sqrt(centre * (1 - centre) / (found.sizes + 4))
    axes.plot([0, 1], [0, 1], "--", color="grey", lw=1)
    axes.errorbar(found.confidence, found.accuracy, errors, fmt="o", color=INK, ms=4, lw=1)
    axes.set(xlabel="confidence", ylabel="share right", title="Calibration", xlim=(0, 1.02), ylim=(0, 1.02))


def node_map(
    axes: Axes, classes: Sequence[Any], points: Floats, places: Ints, given: Mask, unfamiliar: Mask
) -> None:
    """`places` index `classes`, with -1 for a node of another class or of none."""
    colours = np.vstack([_colours()[: len(classes)], _PALE])
    names = [*_names(classes), "other or none"]
    # One layer makes one bitmap. The pale points go underneath.
    order = np.argsort(places, kind="stable")
    size = 10 if len(points) > 200 else 40
    axes.scatter(
        *points[order].T,
        s=size * (1 + given[order]),
        color=colours[places[order]],
        edgecolors=np.outer(given[order], (0.0, 0.0, 0.0, 1.0)),
        linewidths=0.6,
        rasterized=True,
    )
    axes.scatter(*points[unfamiliar].T, s=size, marker="x", color="black", linewidths=0.4, rasterized=True)
    present = np.unique(places % len(names))
    handles = [axes.plot([], [], "o", ms=5, color=colours[place])[0] for place in present]
    _legend(axes, handles, [names[place] for place in present])
    axes.set_title("Map of the nodes")
    axes.set_axis_off()


def write_figure(figure: "Figure", path: PathLike) -> None:
    """Write what a result's `plot` returns.

    Args:
        figure: A Matplotlib figure.
        path: A .png, .svg or .pdf file.

    Examples:
        >>> suffuse.write_figure(suffuse.rank(suffuse.example()[0], 42).plot(), "scores.png")
    """
    check_output(path, "plot")
    with replacing(path) as stream:
        figure.savefig(stream, format=extension_of(path), dpi=130)
