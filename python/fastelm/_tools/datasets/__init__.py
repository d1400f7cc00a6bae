"""The datasets of the two papers, by name: from a local folder, scikit-learn or a download."""

from __future__ import annotations

import difflib
import http.client
import io
import json
import os
import warnings
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
import platformdirs

from fastelm._runtime.output import write_whole
from fastelm._tables.messages import naming
from fastelm._tables.numbers import read_numbers
from fastelm._tools.datasets.catalogue import DATASETS
from fastelm._tools.datasets.download import fetch
from fastelm._tools.files import Table, parse_table, read_table
from fastelm._tools.files.labels import read_target
from fastelm._tools.files.source import bounded_chunks, refusing_damage

_HOSTS = {"UCI": "https://archive.ics.uci.edu", "OPENML": "https://www.openml.org"}


def load_dataset(name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the features X (N, d), unscaled, and the labels y (N,) of a named dataset.

    The names are australian, breast_cancer, dna, dry_bean, eye_state, fertility, forest_types,
    forest_types_198, ionosphere, iris, musk, pima, sonar, vehicle and wine_red.

    The data comes from `<name>.csv.gz` in the folder `FASTELM_DATA`, or else from scikit-learn's
    own copy, or else from UCI or OpenML, once, through a cache. A download that fails raises
    `ConnectionError`, which says what file to put where.

    Examples
    --------
    >>> import numpy as np
    >>> import fastelm
    >>> X, y = fastelm.load_dataset("breast_cancer")
    >>> X.shape, np.unique(y).tolist()
    ((569, 30), ['B', 'M'])
    """
    return _arrays(dataset_table(name))


def is_dataset(name: str) -> bool:
    return _canonical(name) in DATASETS or local_file(name) is not None


def dataset_table(name: str) -> Table:
    """Return a dataset with its columns' names, the labels last."""
    name = _canonical(name)
    if path := local_file(name):
        table = read_table(path)
        if name in DATASETS and (problem := _mismatch(name, *_arrays(table))):
            warnings.warn(f"{path} is not the published {name}: {problem}", stacklevel=3)
        table.source, table.format = name, f"from {path}"
        return table
    if name not in DATASETS:
        close = difflib.get_close_matches(name, DATASETS, 1)
        hint = f"did you mean {close[0]}? " if close else ""
        raise ValueError(f"no dataset is called {name!r}; {hint}The names: {', '.join(DATASETS)}")
    if DATASETS[name].uci or DATASETS[name].openml:
        return _downloaded(name)
    return _as_table(name, "from scikit-learn", *_bundled(name))


def _canonical(name: str) -> str:
    return str(name).strip().lower().replace("-", "_")


def local_file(name: str) -> Path | None:
    folder, name = os.environ.get("FASTELM_DATA"), _canonical(name)
    if not folder or not name.isidentifier():
        return None
    path = Path(folder).expanduser() / f"{name}.csv.gz"
    return path if path.is_file() else None


def _bundled(name: str) -> tuple[np.ndarray, np.ndarray]:
    from sklearn import datasets

    if name == "breast_cancer":
        X, codes = datasets.load_breast_cancer(return_X_y=True)
        return X, np.array(["M", "B"])[codes]
    X, codes = datasets.load_iris(return_X_y=True)
    # scikit-learn corrects two rows to Fisher's paper; studies use UCI's version.
    X[[34, 37]] = 4.9, 3.1, 1.5, 0.1
    return X, np.array(list(DATASETS[name].classes))[codes]


def _downloaded(name: str) -> Table:
    cache = Path(os.environ.get("FASTELM_CACHE") or platformdirs.user_cache_dir("fastelm"))
    path = cache.expanduser() / f"{name}.download"
    if path.is_file():
        try:
            return _published_table(name, path.read_bytes(), f"from {path}")
        except ValueError as error:
            warnings.warn(f"fetching {name} again: {error}", stacklevel=4)

    dataset = DATASETS[name]
    host = "UCI" if dataset.uci else "OPENML"
    base = os.environ.get(f"FASTELM_{host}_URL", _HOSTS[host]).rstrip("/")
    url = f"{base}/{dataset.uci.partition('#')[0] or f'api/v1/json/data/{dataset.openml}'}"
    try:
        data = fetch(url)
        if dataset.openml:
            data = fetch(json.loads(data)["data_set_description"]["url"])
        table = _published_table(name, data, f"downloaded from {url}")
    except (OSError, ValueError, LookupError, TypeError, http.client.HTTPException) as error:
        published = url if dataset.uci else f"the ARFF file of OpenML dataset {dataset.openml}"
        raise ConnectionError(
            f"could not download {name} from {url} ({getattr(error, 'reason', error)}). Put "
            f"{name}.csv.gz (a header, the features, then the labels) in a folder and set "
            f"FASTELM_DATA to that folder, or save {published} as {path}"
        ) from None
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, data)
    except OSError as error:
        warnings.warn(f"could not keep {name} ({error}); set FASTELM_CACHE", stacklevel=4)
    return table


def _published_table(name: str, data: bytes, origin: str) -> Table:
    """Read a publisher's file, and refuse it unless its shape and classes are right."""
    dataset = DATASETS[name]
    if member := dataset.uci.partition("#")[2]:
        with (
            refusing_damage("a zip archive"),
            zipfile.ZipFile(io.BytesIO(data)).open(member) as file,
        ):
            data = b"".join(bounded_chunks(file))
    table = parse_table(name, data)
    if dataset.label_first:
        table.names.append(table.names.pop(0))
        table.columns.append(table.columns.pop(0))
    # Columns before the features, such as musk's molecule names, give the label away.
    keep = len(dataset.features) + 1
    table.names, table.columns = table.names[-keep:], table.columns[-keep:]
    X, y = _arrays(table)
    y = np.array([dataset.relabel.get(label, label) for label in y.tolist()])
    if problem := _mismatch(name, X, y):
        raise ValueError(f"the file is not the published dataset: {problem}")
    return _as_table(name, origin, X, y)


def _mismatch(name: str, X: np.ndarray, y: np.ndarray) -> str:
    dataset = DATASETS[name]
    shape = sum(dataset.classes.values()), len(dataset.features)
    if X.shape != shape:
        return f"it has {X.shape[0]} x {X.shape[1]} features, not {shape[0]} x {shape[1]}"
    if Counter(y.tolist()) != dataset.classes:
        return f"its class counts are not {dataset.classes}"
    return ""


def _arrays(table: Table) -> tuple[np.ndarray, np.ndarray]:
    with naming(table.source):
        y, labelled = read_target(table, len(table.names) - 1, "auto")
        if table.sparse is not None or len(table.columns) < 2:
            raise ValueError("it must hold columns of features, then one of labels")
        X = np.column_stack([read_numbers(table, c).values for c in table.columns[:-1]])
        if not (complete := labelled & ~np.isnan(X).any(axis=1)).all():
            raise ValueError(f"{table.place(int(complete.argmin()))} lacks a number or a label")
    return X, y


def _as_table(name: str, origin: str, X: np.ndarray, y: np.ndarray) -> Table:
    labels = y.astype(str)
    return Table(
        name, origin, [*DATASETS[name].features, "target"], [*X.T, labels], shown_decimal="."
    )
