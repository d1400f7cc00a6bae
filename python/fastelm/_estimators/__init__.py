"""The scikit-learn estimators. They check their arguments, fit a model and store it."""
