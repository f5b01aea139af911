"""A connection to the server that threads may share, and that comes back after it was cut."""

import os
import re
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from importlib.resources import files
from typing import Any
from urllib.parse import unquote

import psycopg
from psycopg import errors

from ..errors import BadInput, Error, Failure, Refused

_INSTALL_LOCK = 0x65766C67
_CONNECT_TIMEOUT = "10"
# SQLSTATEs that end or refuse a connection. psycopg's OperationalError also covers a full disk and the like.
_CONNECTION_STATES = ("08", "57P", "53300", "25P03")


def sql_file(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


@lru_cache(maxsize=256)
def _with_percent_signs(query: str) -> bytes:
    return query.replace("?", "%s").encode()


class Session:
    """Takes the same queries as a SQLite connection. The views make the tables look the same too."""

    def __init__(self, connection: "psycopg.Connection[Any]") -> None:
        self.raw = connection

    def execute(self, query: str, values: Sequence[object] = ()) -> "psycopg.Cursor[Any]":
        return self.raw.execute(_with_percent_signs(query), values or None, binary=bool(values))

    def is_open(self) -> bool:
        """Notices, with no round trip, that the server hung up while the connection was idle."""
        link = self.raw.pgconn
        if not self.raw.closed and link.transaction_status == psycopg.pq.TransactionStatus.IDLE:
            with suppress(psycopg.OperationalError):
                link.consume_input()  # The server's last words,
                link.consume_input()  # and then the end of the stream.
        return not self.raw.closed

    def close(self) -> None:
        self.raw.close()


class Server:
    """`with server as session` gives exclusive use, and turns psycopg's errors into evlog's."""

    def __init__(self, url: str, timeout: float) -> None:
        address, _, name = url.partition("#")
        self.log_name = unquote(name)
        self.log_number: int | None = None
        try:
            self._settings: dict[str, Any] = psycopg.conninfo.conninfo_to_dict(address)
        except psycopg.Error:  # Its message would repeat the URL.
            hint = "Write it as postgresql://USER@HOST/DATABASE#NAME, with the password in ~/.pgpass."
            raise BadInput("log.invalid_url", "That is not a PostgreSQL URL.", hint) from None
        self._timeout = timeout
        self._mutex = threading.RLock()
        self._session: Session | None = None
        self._pid = os.getpid()
        self._closed = False

    def __enter__(self) -> Session:
        self._mutex.acquire()
        try:
            # A forked child must not speak on its parent's socket.
            if self._session is None or self._pid != os.getpid() or not self._session.is_open():
                self._session, self._pid = self.connect(), os.getpid()
        except BaseException as error:
            self.__exit__(None, error, None)
            raise
        return self._session

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        self._mutex.release()
        if isinstance(error, psycopg.Error):
            raise self.explain(error) from None

    def connect(self) -> Session:
        """A further connection, which the caller closes."""
        if self._closed:
            raise BadInput("log.closed", "This log handle is closed.", "Open the log again.")
        defaults = {"connect_timeout": _CONNECT_TIMEOUT, "application_name": "evlog", "keepalives_idle": "30"}
        settings = defaults | self._settings | {"client_encoding": "UTF8"}
        session = Session(psycopg.connect(psycopg.conninfo.make_conninfo(**settings), autocommit=True))
        # Acknowledged means durable, and a writer that stops must not hold the head for ever.
        session.raw.execute(
            f"""SET search_path = evlog; SET lock_timeout = {max(1, int(self._timeout * 1000))};
            SET default_transaction_isolation = 'read committed'; SET idle_in_transaction_session_timeout = '60s';
            SET evlog.log = {self.log_number or 0};
            SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'
            """.encode()
        )
        return session

    def close(self) -> None:
        with self._mutex:
            if self._session and self._pid == os.getpid():
                self._session.close()
            self._session, self._closed = None, True

    def is_installed(self) -> bool:
        with self as session:
            return bool(session.execute("SELECT 1 FROM pg_namespace WHERE nspname = 'evlog'").fetchone())

    def install(self) -> None:
        with self as session:
            if session.raw.info.parameter_status("server_encoding") != "UTF8":
                raise BadInput("log.unsupported", "The database is not in UTF8.", "Create one with ENCODING 'UTF8'.")
            with session.raw.transaction():
                session.execute("SELECT pg_advisory_xact_lock(?)", (_INSTALL_LOCK,))
                if not self.is_installed():
                    session.raw.execute(sql_file("schema.sql").encode())

    def explain(self, error: psycopg.Error) -> Error:
        said = " ".join(str(error).partition("CONTEXT:")[0].split())[:300]
        if password := self._settings.get("password"):
            said = said.replace(password, "***")
        said = re.sub(r"[^\s\"']*@", "***@", said)  # An unescaped @ in a password spills into the host's name.
        if isinstance(error, errors.InsufficientPrivilege):
            return Refused("log.forbidden", f"PostgreSQL refused: {said}.", "See the roles: evlog server-sql")
        if isinstance(error, errors.LockNotAvailable):
            return Refused("log.busy", f"Another writer has held the log for {self._timeout:g} s.", "Try again.")
        state = error.sqlstate
        is_cut = state.startswith(_CONNECTION_STATES) if state else isinstance(error, psycopg.OperationalError)
        code = "log.unreachable" if is_cut else "log.unavailable"
        return Failure(code, f"PostgreSQL: {said}", "Check the server and the URL, then run the command again.")
