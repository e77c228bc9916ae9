"""Suffuse as scikit-learn estimators."""

from suffuse.estimators.classifier import DiffusionClassifier
from suffuse.estimators.regressor import DiffusionRegressor
from suffuse.estimators.transformer import DiffusionEmbedding

__all__ = ["DiffusionClassifier", "DiffusionEmbedding", "DiffusionRegressor"]
