"""The manual names `Estimate` by this path, so programs may import it from here."""

from suffuse.assess.estimate import Estimate

__all__ = ["Estimate"]
