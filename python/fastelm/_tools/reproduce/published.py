"""The papers' own figures, which are their authors' work."""

from collections.abc import Sequence
from importlib.resources import files

import pandas as pd

ACTIVATION_PAPER = (
    "K. Struniawski, A. Konopka and R. Kozera, “Performance Evaluation of Activation Functions "
    "in Extreme Learning Machine”"
)
DROPOUT_PAPER = (
    "F. K. Q. Alnagashi, N. Abdul Rahim, S. A. Abdul Shukor and M. H. A. Hamid, “Mitigating "
    "Overfitting in Extreme Learning Machine Classifier Through Dropout Regularization” (2024)"
)

# The sets whose rows are not independent. Their folds are shuffled like those of the others.
FLATTERED = {
    "musk": "shuffled folds flatter it, since conformations of one molecule fall on both sides "
    "of a split.",
    "eye_state": "shuffled folds flatter it, since it is one time series, and a test row's "
    "neighbours are among the training rows.",
}


def _read(name: str) -> pd.DataFrame:
    with files(__package__).joinpath(name).open("rb") as stream:
        return pd.read_csv(stream, index_col=0)


def activation_table() -> pd.DataFrame:
    """Best mean accuracy over L in whole percent, activations by datasets."""
    return _read("activation_table.csv").drop(columns="paper_label")


def dropout_table() -> pd.DataFrame:
    """By dataset: the width, and accuracy in percent with and without dropout."""
    return _read("dropout_table.csv")


def choose_datasets(asked: Sequence[str], known: Sequence[str]) -> list[str]:
    """The paper's datasets that were asked for, in any letter case, or "all"."""
    if [name.lower() for name in asked] == ["all"]:
        return list(known)
    spelling = {name.lower(): name for name in known}
    unknown = [name for name in asked if name.lower() not in spelling]
    if unknown or not asked:
        problem = f"The paper has no dataset {unknown[0]!r}" if unknown else "No dataset is named"
        raise ValueError(f"{problem}. Choose from {', '.join(known)}.")
    return list(dict.fromkeys(spelling[name.lower()] for name in asked))
