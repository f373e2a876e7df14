"""The SQLite ledger that holds the original of every transformed text."""

import hashlib
import os
import re
import sqlite3
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from paribus.errors import InputError

_FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"PrbL")
_RECEIPT_DIGITS = 20
_BUSY_SECONDS = 30
_SCHEMA = (
    "CREATE TABLE receipts (id TEXT PRIMARY KEY, strategy TEXT NOT NULL, original BLOB NOT NULL)"
)


def default_ledger() -> Path:
    state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state"
    return Path(state, "paribus", "ledger.sqlite3")


def _receipt_for(original: bytes) -> str:
    return hashlib.sha256(original).hexdigest()[:_RECEIPT_DIGITS]


class Ledger:
    """Its file is made by the first receipt. With no path it is temporary: SQLite unlinks it."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._name = str(path or "the temporary ledger")
        self._connection: sqlite3.Connection | None = None

    def store(self, original: bytes, strategy: str) -> str:
        """The receipt comes from the content, so the same input always gets the same one."""
        receipt = _receipt_for(original)
        with self._opened(to_write=True) as connection:
            if self._original(connection, receipt) != original:
                row = (receipt, strategy, original)
                connection.execute("INSERT OR REPLACE INTO receipts VALUES (?, ?, ?)", row)
        return receipt

    def restore(self, receipt: str) -> bytes:
        if not re.fullmatch(f"[0-9a-f]{{{_RECEIPT_DIGITS}}}", receipt):
            raise InputError(
                f'"{receipt}" is not a receipt; give the {_RECEIPT_DIGITS} characters that '
                "paribus compact printed"
            )
        with self._opened(to_write=False) as connection:
            original = self._original(connection, receipt)
        if original is None:
            raise InputError(f"{self._name}: has no receipt {receipt}; check it, and --ledger")
        if _receipt_for(original) != receipt:
            raise InputError(
                f"{self._name}: the text of {receipt} is damaged; run its command again"
            )
        return original

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            connection.close()

    @staticmethod
    def _original(connection: sqlite3.Connection, receipt: str) -> bytes | None:
        query = "SELECT CAST(original AS BLOB) FROM receipts WHERE id = ?"
        row = connection.execute(query, (receipt,)).fetchone()
        return None if row is None else bytes(row[0])

    @contextmanager
    def _opened(self, to_write: bool) -> Iterator[sqlite3.Connection]:
        """One transaction."""
        try:
            if self._path is not None:
                self._prepare_file(self._path, to_write)
            if self._connection is None:
                name = self._path.absolute() if self._path else ""
                self._connection = sqlite3.connect(name, _BUSY_SECONDS, isolation_level=None)
            with self._connection as connection:
                connection.execute("BEGIN IMMEDIATE" if to_write else "BEGIN")
                self._check_format(connection, to_write)
                yield connection
        except (OSError, sqlite3.Error) as error:
            problem = getattr(error, "strerror", None) or error
            raise InputError(
                f"{self._name}: cannot be used as a ledger ({problem}); name another with --ledger"
            ) from error

    def _prepare_file(self, path: Path, to_write: bool) -> None:
        if not path.exists():
            if not to_write:
                raise InputError(f"{path}: there is no ledger here; name yours with --ledger")
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise InputError(f"{path}: is not a file; name a ledger's file with --ledger")
        if to_write and status.st_uid != os.geteuid():
            raise InputError(f"{path}: belongs to another user; name your own with --ledger")
        if to_write and status.st_mode & 0o077:
            if status.st_size:
                raise InputError(f"{path}: others can open it; if it is a ledger, chmod it to 600")
            path.chmod(0o600)

    def _check_format(self, connection: sqlite3.Connection, to_write: bool) -> None:
        (application,) = connection.execute("PRAGMA application_id").fetchone()
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        is_new = (
            not application and not connection.execute("SELECT 1 FROM sqlite_master").fetchone()
        )
        if is_new and to_write:
            connection.execute(_SCHEMA)
            connection.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
            connection.execute(f"PRAGMA user_version = {_FORMAT_VERSION}")
        elif is_new:
            raise InputError(f"{self._name}: has no receipts yet; check --ledger")
        elif application != _APPLICATION_ID:
            raise InputError(f"{self._name}: is some other database; name a ledger with --ledger")
        elif version != _FORMAT_VERSION:
            raise InputError(
                f"{self._name}: has ledger format {version}, and this paribus reads format "
                f"{_FORMAT_VERSION}; upgrade paribus"
            )
