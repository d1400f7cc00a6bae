"""The two places where a paper's procedure may depart from the textbook ELM."""

from __future__ import annotations

import numpy as np

from fastelm._backend.activation import Activation


class Protocol:
    """The textbook ELM. A subclass overrides either step and sets its own `name`.

    Instances travel to a cluster's workers by pickle and are called from several threads at once.
    A study stores the name, and refuses to resume under another.
    """

    name: str = "textbook"

    def layer(
        self, X: np.ndarray, W: np.ndarray, b: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the X, W and b of `H = f(X W + b)`, leaving the arguments unchanged.

        X is every scaled row, (N, d); W is (d, L) and b is (L,). The state of `rng` depends only
        on the seed and the repeat.
        """
        return X, W, b

    def outputs(self, outputs: np.ndarray, activation: Activation) -> np.ndarray:
        """Map finite held-out outputs, (models, test rows, M), to those that are scored.

        The largest names the class, the first on a tie; infinities are allowed. Use one thread.
        """
        return outputs


TEXTBOOK = Protocol()
