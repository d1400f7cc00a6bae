"""The public functions on arrays, and the checks of their arguments."""
