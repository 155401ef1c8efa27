"""The little in which PostgreSQL's drivers differ."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from typing import IO, Any

_IDLE = 0  # libpq's number
_WITHOUT_CODEC = ("SQL_ASCII", "EUC_TW", "MULE_INTERNAL")  # encodings that Python lacks


class Driver(ABC):
    """A connection of psycopg 3 or psycopg2, which agree on `info`, `closed` and `errors`."""

    library: Any
    binds: bool

    def __init__(self, connection: Any) -> None:
        self.connection = connection

    @abstractmethod
    def prepare(self, cleanup: ExitStack) -> None:
        """Makes the connection ready for a call, until `cleanup`."""

    @abstractmethod
    def transaction(self, force_rollback: bool = False) -> AbstractContextManager[object]:
        """A transaction, or a savepoint inside one. An error rolls it back."""

    @abstractmethod
    def configure(self, settings: list[str]) -> None:
        """Runs the statements that set a transaction up."""

    @abstractmethod
    def run(self, sql: str, values: Sequence[Any] = (), binary: bool = False) -> Any:
        """A cursor of tuples, sent in `binary` if the driver can. A % means nothing to it."""

    @abstractmethod
    def copy(self, sql: str, chunks: Iterator[bytes]) -> None:
        """Runs a COPY FROM STDIN."""

    @abstractmethod
    def export(self, sql: str, file: IO[bytes]) -> None:
        """Runs a COPY TO STDOUT."""

    @property
    def can_copy(self) -> bool:
        """Whether the connection's mode allows COPY."""
        return True

    def is_idle(self) -> bool:
        """Whether no transaction is open."""
        return bool(self.connection.info.transaction_status == _IDLE)

    @property
    @abstractmethod
    def codec(self) -> str:
        """Python's name for the encoding that limits the text of a statement."""

    def can_hold(self, text: str) -> bool:
        """Whether the database's encoding has a way to write the text."""
        try:
            text.encode(self.codec)
        except UnicodeEncodeError:
            return False
        return True

    def best_encoding(self) -> str:
        """The client encoding that carries all that the database can hold."""
        status = self.connection.info.parameter_status
        encodings = (status("server_encoding"), status("client_encoding"), "UTF8")
        return next(name for name in encodings if name not in _WITHOUT_CODEC)
