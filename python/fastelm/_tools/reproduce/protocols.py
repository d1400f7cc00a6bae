"""The two readings of the activation paper's procedure."""

import numpy as np

from fastelm._backend.activation import Activation, activate
from fastelm._sweep import TEXTBOOK, Protocol


class Published(Protocol):
    """The procedure that matches the paper's table. That the paper used it is our inference."""

    name = "published"

    def layer(
        self, X: np.ndarray, W: np.ndarray, b: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A bias per row in place of one per neuron: one more feature, whose weights are all 1."""
        row_biases = rng.uniform(-1, 1, len(X))
        return np.column_stack([X, row_biases]), np.vstack([W, np.ones_like(b)]), np.zeros_like(b)

    def outputs(self, outputs: np.ndarray, activation: Activation) -> np.ndarray:
        """The output layer has the hidden layer's activation too."""
        return activate(outputs, activation, n_threads=1)


# name: (the protocol, its scaling of the features)
PROTOCOLS = {"published": (Published(), "l2"), "textbook": (TEXTBOOK, "standard")}
