"""The SQLite file of a study: its tables, versions and errors. docs/studies.md gives the format."""

from __future__ import annotations

import json
import os
import shutil
import sqlite3
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

FILE_NAME = "study.sqlite"
FORMAT_VERSION = 3
APPLICATION_ID = int.from_bytes(b"fELM", "big")

# name: (the version that added it, its columns, its key). SQLite checks its own structure but not
# the cells, so each row ends in a checksum.
_TABLES = {
    "settings": (1, "name TEXT, value TEXT", "name"),
    "datasets": (1, "dataset TEXT, name TEXT, value TEXT", "dataset, name"),
    "units": (
        1,
        "dataset TEXT, activation TEXT, weight_scale TEXT, repeat INTEGER, scores BLOB, "
        "failure TEXT",
        "dataset, activation, weight_scale, repeat",
    ),
    "activations": (2, "label TEXT, fingerprint TEXT", "label"),
    "descriptions": (2, "dataset TEXT, value TEXT", "dataset"),
    "splits": (
        2,
        "dataset TEXT, repeat INTEGER, split INTEGER, rows BLOB, folds BLOB, constant BLOB",
        "dataset, repeat, split",
    ),
}
# Until version 3 a study had one weight scale, which was among its settings.
_UNITS_OF_ONE_SCALE = (
    1,
    "dataset TEXT, activation TEXT, repeat INTEGER, scores BLOB, failure TEXT",
    "dataset, activation, repeat",
)
_WAIT_SECONDS = 5.0  # for another program's lock on the store
_SYSTEM_ERRORS = {
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_PERM,
    sqlite3.SQLITE_READONLY,
}


class Database:
    """`rows` holds what each table had on opening, in today's columns.

    A new file has `version` 0.
    """

    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        self._connection, self.path = connection, path
        with _own_errors(path), connection:
            connection.execute("BEGIN")  # a running study may commit between two tables
            self.version = self._checked_version()
            self.rows = {table: list(self._read(table)) for table in _TABLES}
        if self.version < 3:
            scale = dict(self.rows["settings"]).get("weight_scale")
            self.rows["units"] = [(*row[:2], scale, *row[2:]) for row in self.rows["units"]]

    def prepare_for_writing(self) -> None:
        """With a write-ahead log, a program that is reading the store never holds up a commit."""
        with _own_errors(self.path):
            self._connection.execute("PRAGMA journal_mode = WAL")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Make all the changes or none. The first one also brings the tables up to date."""
        with _own_errors(self.path), self._connection:
            self._connection.execute("BEGIN")
            if self.version < FORMAT_VERSION:
                self._connection.execute("DROP TABLE IF EXISTS units")
                for statement in _schema(FORMAT_VERSION):
                    if statement not in _schema(self.version):
                        self._connection.execute(statement)
                self.put("units", self.rows["units"])
                self._connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                self._connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
            yield
        self.version = FORMAT_VERSION

    def put(self, table: str, rows: Iterable[tuple[Any, ...]]) -> None:
        """Add rows, in place of any with the same key."""
        for row in rows:
            insert = f"INSERT OR REPLACE INTO {table} VALUES ({'?, ' * len(row)}?)"
            self._connection.execute(insert, (*row, _checksum(row)))

    def clear(self, table: str, **where: str) -> None:
        """Remove every row, or those with the given cells."""
        condition = " AND ".join(f"{column} = :{column}" for column in where) or "1"
        self._connection.execute(f"DELETE FROM {table} WHERE {condition}", where)

    def _checked_version(self) -> int:
        [application], [version] = map(
            self._column, ["PRAGMA application_id", "PRAGMA user_version"]
        )
        schema = self._column("SELECT sql FROM sqlite_master WHERE name NOT LIKE 'sqlite_%'")
        if application == version == 0 and not schema:
            return 0
        if application != APPLICATION_ID:
            raise ValueError(f"{self.path} is not a fastelm study. Choose another folder.")
        if version > FORMAT_VERSION:
            raise ValueError(
                f"{self.path} has format version {version}, newer than version "
                f"{FORMAT_VERSION}, which this fastelm reads. Upgrade fastelm."
            )
        if version < 1 or set(schema) != set(_schema(version)):
            raise damaged(self.path, "its tables are not those of a study")
        if self._column("PRAGMA integrity_check(1)") != ["ok"]:
            raise damaged(self.path, "it fails SQLite's integrity check")
        return version

    def _column(self, query: str) -> list[Any]:
        return [row[0] for row in self._connection.execute(query)]

    def _read(self, table: str) -> Iterator[tuple[Any, ...]]:
        if _TABLES[table][0] > self.version:
            return
        for *cells, checksum in self._connection.execute(f"SELECT * FROM {table} ORDER BY rowid"):
            if checksum != _checksum(cells):
                raise damaged(self.path, f"a row of its {table} fails its checksum")
            yield tuple(cells)


@contextmanager
def open_for_writing(folder: Path) -> Iterator[Database]:
    """Lock `folder`, which is made if need be, and open the study in it."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / FILE_NAME
    with _locked(folder), closing(_connect(path.absolute().as_uri(), path)) as connection:
        yield Database(connection, path)


def read_only(path: Path) -> Database:
    """Read a store, running or not, and leave it and its folder as they are."""
    with ExitStack() as stack:
        if all(Path(f"{path}{suffix}").exists() for suffix in ("-wal", "-shm")):
            address = f"{path.absolute().as_uri()}?mode=ro"  # a run may have it open
        else:
            # Even to read, SQLite makes files beside a store, or undoes a killed run's last commit.
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            for source in (path, Path(f"{path}-journal"), Path(f"{path}-wal")):
                if source.exists():
                    shutil.copyfile(source, scratch / source.name)
            address = (scratch / path.name).as_uri()
        return Database(stack.enter_context(closing(_connect(address, path))), path)


def _connect(address: str, path: Path) -> sqlite3.Connection:
    with _own_errors(path):
        return sqlite3.connect(address, uri=True, isolation_level=None, timeout=_WAIT_SECONDS)


def _schema(version: int) -> list[str]:
    tables = _TABLES | ({"units": _UNITS_OF_ONE_SCALE} if version < 3 else {})
    return [
        f"CREATE TABLE {table} ({columns}, checksum INTEGER, PRIMARY KEY ({key}))"
        for table, (since, columns, key) in tables.items()
        if since <= version
    ]


def _checksum(cells: Iterable[Any]) -> int:
    text = json.dumps(list(cells), default=lambda blob: {"hex": blob.hex()})
    return zlib.crc32(text.encode())


def damaged(path: Path, how: object) -> ValueError:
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
        raise damaged(path, ascii(str(error))) from error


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
