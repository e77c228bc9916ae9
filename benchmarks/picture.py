"""The README's picture: the demo's job, before and after."""

import harness

import numpy as np
from sklearn.datasets import load_digits

import suffuse
from suffuse.tasks.vectors.maps import flatten


def demo():
    graph, given, attributes = suffuse.example()
    digits = load_digits().target
    shown = given["node"].to_numpy()
    labels = suffuse.classify(graph, given, attributes=attributes).to_frame()["label"].to_numpy()
    points = flatten(load_digits().data)
    accuracy = np.delete(labels == digits, shown).mean()
    axes, save = harness.figure("demo", columns=2)
    colours = {"cmap": "tab10", "vmin": -0.5, "vmax": 9.5}
    axes[0, 0].scatter(*points.T, s=6, color="lightgrey", linewidths=0)
    axes[0, 1].scatter(*points.T, s=6, c=labels, linewidths=0, **colours)
    titles = f"In: {len(digits):,} digits, {len(shown)} labelled", f"Out: all labelled, {accuracy:.0%} right"
    for plot, title in zip(axes[0], titles, strict=True):
        plot.scatter(*points[shown].T, s=26, c=digits[shown], edgecolors="black", linewidths=0.6, **colours)
        plot.set_title(title)
        plot.set_axis_off()
    save()


if __name__ == "__main__":
    harness.main(demo)
