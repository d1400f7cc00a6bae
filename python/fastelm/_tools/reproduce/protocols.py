"""The usual ELM, and the three changes to it that match the activation paper's table.

That the paper was run with them is our inference. A protocol makes any of the three: `textbook`
makes none and `published` all, and the others go by their changes, as in "unit-rows,row-bias".
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from fastelm._backend.activation import Activation, activate
from fastelm._sweep import Protocol

# name: (the usual step, the changed step)
CHANGES = {
    "unit-rows": ("features are standardised", "rows are scaled to unit length"),
    "row-bias": ("each neuron has a bias", "each row has a bias in place of each neuron"),
    "output-activation": (
        "the largest output names the class",
        "the activation is applied to the outputs too",
    ),
}


class RowBias(Protocol):
    def layer(
        self, X: np.ndarray, W: np.ndarray, b: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A bias per row in place of one per neuron: one more feature, whose weights are all 1."""
        row_biases = rng.uniform(-1, 1, len(X))
        return np.column_stack([X, row_biases]), np.vstack([W, np.ones_like(b)]), np.zeros_like(b)


class OutputActivation(Protocol):
    def outputs(self, outputs: np.ndarray, activation: Activation) -> np.ndarray:
        """The output layer has the hidden layer's activation too."""
        return activate(outputs, activation, n_threads=1)


class Published(RowBias, OutputActivation):
    """Both of the changes that are not a scaling of the features."""


def _name(changes: Sequence[str]) -> str:
    return "published" if len(changes) == len(CHANGES) else ",".join(changes) or "textbook"


def _protocol(changes: Sequence[str]) -> tuple[Protocol, str]:
    steps: Protocol
    if "output-activation" in changes:
        steps = Published() if "row-bias" in changes else OutputActivation()
    else:
        steps = RowBias() if "row-bias" in changes else Protocol()
    steps.name = _name(changes)
    return steps, "l2" if "unit-rows" in changes else "standard"


# name: the changes that it makes, fewest first
CHANGES_OF = {
    _name(changes): changes for n in range(len(CHANGES) + 1) for changes in combinations(CHANGES, n)
}

# name: (the protocol, its scaling of the features)
PROTOCOLS = {name: _protocol(changes) for name, changes in CHANGES_OF.items()}


def choose_protocol(asked: Sequence[str]) -> str:
    """The name of the protocol that was asked for by name, or by its changes in any order."""
    words = {word.lower() for word in asked}
    for name, changes in CHANGES_OF.items():
        if words and words in ({name}, set(changes)):
            return name
    raise ValueError(
        f"There is no protocol {','.join(asked)!r}. Choose published, textbook, or some of the "
        f"changes that lead from textbook to published: {', '.join(CHANGES)}."
    )


def describe(protocol: str) -> str:
    """The protocol's three steps, as a sentence."""
    *first, last = (steps[change in CHANGES_OF[protocol]] for change, steps in CHANGES.items())
    return f"{', '.join(first)}, and {last}.".capitalize()
