"""A fitted model and its parts, free of scikit-learn: what predicts, and what is saved."""
