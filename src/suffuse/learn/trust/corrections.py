"""What held-out labels cannot show: nodes unlike the labelled ones, and nodes that the walk does not reach."""

from dataclasses import dataclass

import numpy as np

from suffuse.engine.arrays import Floats, Ints, Mask
from suffuse.engine.fitting.logistic import fit_logistic, sigmoid

# More trusts the raw share longer; less overfits few labels.
RIDGE = 2.0

_THINNEST = 0.05  # of a mixed walk's density; it keeps an unreached node's logarithm in range


@dataclass(frozen=True, eq=False)
class LabelBias:
    """How the labelled nodes compare with a sample of the others that they can reach."""

    # Degrees and densities of nearby labels, as two columns. They have no rows if too few nodes could be compared.
    labelled: Floats
    others: Floats
    differences: tuple[str, ...] = ()  # as phrases
    lie_together: bool = (
        False  # Whether a node was labelled may then depend on its class, which no weight mends.
    )
    has_other_shares: bool = False
    weights: Floats | None = (
        None  # importance weights, which make the known rows stand for the familiar others
    )

    @property
    def representative(self) -> bool:
        return not self.differences


NOT_COMPARED = LabelBias(np.empty((0, 2)), np.empty((0, 2)))


def _trait_logs(degrees: Floats, densities: Floats) -> Floats:
    return np.column_stack([np.log(degrees), np.log(densities + _THINNEST), np.ones(len(degrees))])


@dataclass(frozen=True, eq=False)
class Likeness:
    """With several labels a node: the chance that a node has any label, taken as 1 for a typical labelled node.

    Every held-out row has a label, so the calibration knows only which. Most genes have no disease at all.
    """

    weights: Floats

    @classmethod
    def of(cls, bias: LabelBias) -> "Likeness":
        logs = _trait_logs(*np.vstack([bias.labelled, bias.others]).T)
        count = len(bias.labelled)
        weights = fit_logistic(logs, 1.0 * (np.arange(len(logs)) < count), np.zeros(len(logs)), RIDGE)
        weights[-1] -= np.median(logs[:count] @ weights)
        return cls(weights)

    def chances(self, degrees: Floats, near_densities: Floats) -> Floats:
        return np.exp(np.minimum(0, _trait_logs(degrees, near_densities) @ self.weights))


@dataclass(frozen=True)
class Remoteness:
    """The chance that the nearest label is right, for a node beyond the walk. It never rises with the distance."""

    intercept: float
    slope: float

    @classmethod
    def of(cls, hops: Ints, right: Mask, n_classes: int) -> "Remoteness":
        """From the held-out labels that the walk missed. It starts from a blind guess."""
        logs, blind = np.log(hops), -np.log(n_classes - 1)
        design = np.column_stack([np.full(len(hops), 2.0), logs - logs.mean()])
        level, slope = fit_logistic(design, 1.0 * right, np.full(len(hops), blind), RIDGE)
        slope = min(float(slope), 0.0)
        return cls(float(blind + 2 * level - slope * logs.mean()), slope)

    def chances(self, hops: Ints) -> Floats:
        return sigmoid(self.intercept + self.slope * np.log(np.maximum(hops, 1)))
