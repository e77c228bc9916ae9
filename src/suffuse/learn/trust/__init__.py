"""How far the answers can be trusted: calibration, and the labelled nodes beside the rest."""
