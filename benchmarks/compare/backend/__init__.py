"""The backend's calls, each beside the NumPy, SciPy or scikit-learn that it replaces."""
