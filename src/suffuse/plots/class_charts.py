"""Charts that name classes. Each draws on the axes that it is given."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from suffuse.assess.diagnostics import Reliability
from suffuse.engine.arrays import Floats, Ints, Mask
from suffuse.errors import printable
from suffuse.plots.charts import INK, Axes

MOST_CLASSES = 20  # There are no more colours that can be told apart.
_LONGEST_NAME = 22  # characters; more would squeeze the chart
_PALE = (0.89, 0.89, 0.89, 1.0)


def _names(classes: Sequence[Any]) -> list[str]:
    """Short, with the dollar signs that would start a formula escaped."""
    texts = (printable(str(each)) for each in classes)
    return [
        (text if len(text) <= _LONGEST_NAME else f"{text[:12]}…{text[-9:]}").replace("$", r"\$")
        for text in texts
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


def node_map(axes: Axes, classes: Sequence[Any], points: Floats, places: Ints, given: Mask) -> None:
    """`places` index `classes`, with -1 for a node of another class or of none."""
    colours, names = np.vstack([_colours()[: len(classes)], _PALE]), [*_names(classes), "other or none"]
    # One layer makes one bitmap. The pale points go underneath.
    order, size = np.argsort(places, kind="stable"), 10 if len(points) > 200 else 40
    axes.scatter(
        *points[order].T,
        s=size * (1 + given[order]),
        color=colours[places[order]],
        edgecolors=np.outer(given[order], (0.0, 0.0, 0.0, 1.0)),
        linewidths=0.6,
        rasterized=True,
    )
    present = np.unique(places % len(names))
    handles = [axes.plot([], [], "o", ms=5, color=colours[place])[0] for place in present]
    _legend(axes, handles, [names[place] for place in present])
    axes.set_title("Map of the nodes")
    axes.set_axis_off()
