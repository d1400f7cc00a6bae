"""Choosing between models: splits, metrics, ranking and tests of significance."""
