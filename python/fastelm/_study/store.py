"""The SQLite file in which a study keeps its finished units. docs/studies.md gives the format."""

from __future__ import annotations

import json
import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from fastelm._arrays.activation import as_activation, canonical
from fastelm._study.identity import dataset_facts, design_facts
from fastelm._sweep.dataset import Dataset
from fastelm._sweep.design import Design
from fastelm._sweep.unit import Outcome, Unit

FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"fELM", "big")

# SQLite checks its own structure but not the cells, so each row ends in a checksum.
_TABLES = {
    "settings": "name TEXT, value TEXT, checksum INTEGER, PRIMARY KEY (name)",
    "datasets": "dataset TEXT, name TEXT, value TEXT, checksum INTEGER, "
    "PRIMARY KEY (dataset, name)",
    "units": "dataset TEXT, activation TEXT, repeat INTEGER, scores BLOB, failure TEXT, "
    "checksum INTEGER, PRIMARY KEY (dataset, activation, repeat)",
}
_SCHEMA = [f"CREATE TABLE {table} ({columns})" for table, columns in _TABLES.items()]
_SETTING_NAMES = {
    "n_hidden": "n_hidden (the sizes)",
    "cv": "cv (the folds)",
    "random_state": "random_state (the seed)",
}
_WAIT_SECONDS = 5.0  # for another program's lock on the store
_SYSTEM_ERRORS = {
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_PERM,
    sqlite3.SQLITE_READONLY,
}


@contextmanager
def open_store(folder: Path) -> Iterator[Store]:
    """Lock `folder`, which is made if need be, and open the study in it."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "study.sqlite"
    with _locked(folder):
        with _own_errors(path):
            connection = sqlite3.connect(path, isolation_level=None, timeout=_WAIT_SECONDS)
        with closing(connection):
            yield Store(connection, path)


class Store:
    """The settings, the identity of each dataset, and the outcome of each finished unit."""

    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        self._connection, self._path = connection, path
        with _own_errors(path):
            self._check_format()
            settings, datasets, self._units = (list(self._read(table)) for table in _TABLES)
        # Only finished work binds: a run that was refused or stopped at once leaves no claim.
        begun = {row[0] for row in self._units}
        self._settings = dict(settings) if begun else {}
        self._facts = {(name, fact): value for name, fact, value in datasets if name in begun}

    @property
    def seed(self) -> int | None:
        """The seed of the stored study, if one has begun."""
        return json.loads(self._settings.get("random_state", "null"))

    def resume(self, design: Design, datasets: Mapping[str, Dataset]) -> dict[Unit, Outcome]:
        """Refuse what differs from the stored study, record what is new, return what is done."""
        settings = design_facts(design)
        facts = {
            (name, fact): value
            for name, data in datasets.items()
            for fact, value in dataset_facts(data).items()
        }
        self._refuse_changes(settings, facts)
        with _own_errors(self._path):
            # With a write-ahead log, a program that is reading the store never holds up a commit.
            self._connection.execute("PRAGMA journal_mode = WAL")
        with self._transaction():
            self._connection.execute("DELETE FROM settings")
            self._connection.execute("DELETE FROM datasets")
            self._insert("settings", settings.items())
            self._insert("datasets", ((*key, fact) for key, fact in (self._facts | facts).items()))
        return dict(self._finished_units(datasets))

    def left_out(self, design: Design, names: Iterable[str]) -> list[str]:
        """The stored datasets and activations that a run of `design` on `names` does not cover."""
        covered = {*names}, {str(canonical(each)) for each in design.activations}
        return [
            stored
            for column, asked in enumerate(covered)
            for stored in dict.fromkeys(row[column] for row in self._units)
            if stored not in asked
        ]

    def commit(self, outcomes: Mapping[Unit, Outcome]) -> None:
        """Store finished units, all or none of them, and wait until they are on disk."""
        rows = [
            (unit.dataset, str(unit.activation), unit.repeat, *_encode(outcome))
            for unit, outcome in outcomes.items()
        ]
        with self._transaction():
            self._insert("units", rows)

    def _check_format(self) -> None:
        application, version = (
            self._column("PRAGMA application_id"),
            self._column("PRAGMA user_version"),
        )
        schema = self._column("SELECT sql FROM sqlite_master WHERE name NOT LIKE 'sqlite_%'")
        if application == version == [0] and not schema:
            self._connection.executescript(
                f"BEGIN; PRAGMA application_id = {APPLICATION_ID}; "
                f"PRAGMA user_version = {FORMAT_VERSION}; {'; '.join(_SCHEMA)}; COMMIT"
            )
        elif application != [APPLICATION_ID]:
            raise ValueError(f"{self._path} is not a fastelm study. Choose another folder.")
        elif version[0] > FORMAT_VERSION:
            raise ValueError(
                f"{self._path} has format version {version[0]}, newer than version "
                f"{FORMAT_VERSION}, which this fastelm reads. Upgrade fastelm."
            )
        elif version != [FORMAT_VERSION] or set(schema) != set(_SCHEMA):
            raise _damaged(self._path, "its tables are not those of a study")
        elif self._column("PRAGMA integrity_check(1)") != ["ok"]:
            raise _damaged(self._path, "it fails SQLite's integrity check")

    def _refuse_changes(self, settings: dict[str, str], facts: dict[tuple[str, str], str]) -> None:
        changes = [
            f"{_SETTING_NAMES.get(name, name)} was {_brief(self._settings[name])} and is now "
            f"{_brief(value)}"
            for name, value in settings.items()
            if self._settings.get(name, value) != value
        ]
        if not changes:
            # Facts come in order of cause, so a dataset's first difference is the one to name.
            first: dict[str, str] = {}
            for (name, fact), value in facts.items():
                if self._facts.get((name, fact), value) != value:
                    first.setdefault(name, fact)
            changes = [f"{fact} of dataset {name!r} changed" for name, fact in first.items()]
        if changes:
            raise ValueError(
                f"{self._path.parent} holds a different study: {'; '.join(changes)}. "
                "Restore that to resume it, or choose another folder."
            )

    def _finished_units(self, datasets: Mapping[str, Dataset]) -> Iterator[tuple[Unit, Outcome]]:
        shapes = {name: (len(data.design.sizes), data.n_folds) for name, data in datasets.items()}
        for name, label, repeat, scores, failure in self._units:
            if name in shapes:
                unit = Unit(name, canonical(as_activation(label)), repeat)
                yield (
                    unit,
                    failure
                    if scores is None
                    else np.frombuffer(scores, "<f8").reshape(shapes[name]),
                )

    def _column(self, query: str) -> list[Any]:
        return [row[0] for row in self._connection.execute(query)]

    def _read(self, table: str) -> Iterator[Any]:
        for *cells, checksum in self._connection.execute(f"SELECT * FROM {table}"):
            if checksum != _checksum(cells):
                raise _damaged(self._path, f"a row of its {table} fails its checksum")
            yield cells

    def _insert(self, table: str, rows: Iterable[tuple[Any, ...]]) -> None:
        for row in rows:
            insert = f"INSERT INTO {table} VALUES ({'?, ' * len(row)}?)"
            self._connection.execute(insert, (*row, _checksum(row)))

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with _own_errors(self._path), self._connection:
            self._connection.execute("BEGIN")
            yield


def _encode(outcome: Outcome) -> tuple[bytes | None, str | None]:
    return (None, outcome) if isinstance(outcome, str) else (outcome.astype("<f8").tobytes(), None)


def _checksum(cells: Iterable[Any]) -> int:
    text = json.dumps(list(cells), default=lambda blob: {"hex": blob.hex()})
    return zlib.crc32(text.encode())


def _brief(stored: str) -> str:
    value = json.loads(stored)
    if isinstance(value, list) and len(value) > 6:
        return f"[{value[0]}, {value[1]}, ..., {value[-1]}] ({len(value)} values)"
    return repr(value)


def _damaged(path: Path, how: object) -> ValueError:
    return ValueError(f"{path} is damaged: {how}. Restore a copy, or delete it to start again.")


def _primary_code(error: Exception) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


@contextmanager
def _own_errors(path: Path) -> Iterator[None]:
    """Turn SQLite's errors into OSError where the system is at fault, else into ValueError."""
    try:
        yield
    except (sqlite3.Error, UnicodeDecodeError) as error:
        if _primary_code(error) == sqlite3.SQLITE_BUSY:
            raise OSError(
                f"Another program has locked {path}. Close it there, then run again: finished "
                "work is kept."
            ) from error
        # SQLite also calls a file read-only when the write version in its header is damaged.
        read_only = getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_READONLY
        if _primary_code(error) in _SYSTEM_ERRORS and not (read_only and os.access(path, os.W_OK)):
            raise OSError(
                f"Cannot use {path}: {error}. Check the disk's free space and the folder's "
                "permissions, then run again: finished work is kept."
            ) from error
        raise _damaged(path, ascii(str(error))) from error


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Hold an SQLite lock, which is portable and dies with its process.

    It is on an empty file of its own, so that other programs can read the study as it runs.
    """
    path = folder / "study.lock"
    with _own_errors(path):
        lock = sqlite3.connect(path, isolation_level=None, timeout=1)
    with closing(lock):
        with _own_errors(path):
            try:
                lock.executescript("PRAGMA journal_mode = MEMORY; BEGIN IMMEDIATE")
            except sqlite3.OperationalError as error:
                if _primary_code(error) != sqlite3.SQLITE_BUSY:
                    raise
                raise OSError(
                    f"{folder} is in use by another run. Wait for it, or choose another folder."
                ) from None
        yield
