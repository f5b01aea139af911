"""A private PostgreSQL cluster in a temporary folder. It listens on a Unix socket only."""

import importlib.util
import itertools
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, urlsplit

from support import require, wait_for

SOCKET = ".s.PGSQL.5432"


def find_binaries():
    on_path = [Path(found).resolve()] if (found := shutil.which("initdb")) else []
    packaged = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    return next((path.parent for path in on_path + packaged[::-1]), None)


class PostgresServer:
    """`with PostgresServer() as server` starts it, and removes it afterwards."""

    def __init__(self, fsync=True):
        """Without `fsync` it survives a kill but no power cut, and is far quicker. A benchmark leaves it on."""
        self._settings = ["-c", "listen_addresses=", "-c", f"fsync={fsync}"]
        self.binaries = find_binaries()
        require(self.binaries, "PostgreSQL")
        require(importlib.util.find_spec("psycopg"), "psycopg")
        # A socket's path must be short, and the server's user must be able to reach it.
        self.folder = Path(tempfile.mkdtemp(prefix="evlog-pg-", dir="/tmp"))
        self._options = {"cwd": self.folder, "env": {"PATH": os.defpath, "LC_ALL": "C"}, "stdin": subprocess.DEVNULL}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            user = pwd.getpwnam("postgres")
            os.chown(self.folder, user.pw_uid, user.pw_gid)
            self._options |= {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
        self._process = None
        self._numbers = itertools.count(1)

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        """Returns once it takes connections. After `stop` or `kill` it has the same data."""
        if not (self.folder / "data").exists():
            initdb = [
                self.binaries / "initdb",
                *["-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "-N"],
            ]
            subprocess.run(initdb, check=True, stdout=subprocess.DEVNULL, **self._options)
        try:
            wait_for(self._answers, 30)
        except AssertionError as error:
            raise AssertionError((self.folder / "server.log").read_text()[-2000:]) from error
        return self

    def _answers(self):
        import psycopg

        # It exits at once while a process of a killed server is left, so it is started again.
        if self._process is None or self._process.poll() is not None:
            argv = [self.binaries / "postgres", "-D", "data", "-k", self.folder, *self._settings]
            with open(self.folder / "server.log", "ab") as log:
                self._process = subprocess.Popen(argv, stdout=log, stderr=log, **self._options)
        with suppress(psycopg.OperationalError):
            return self.sql("SELECT 1")

    def stop(self):
        if self._process:
            self._process.send_signal(signal.SIGINT)
            self._process.wait(60)
            self._process = None

    def kill(self):
        """SIGKILL for the server and its processes: nothing that is only in their memory survives."""
        children = self.sql("SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()")
        for pid in (self._process.pid, *(pid for (pid,) in children)):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self._process.wait(60)
        self._process = None

    def url(self, database="postgres", user="postgres"):
        return f"postgresql://{user}@/{database}?host={quote(str(self.folder))}"

    def new_database(self):
        """The superuser's URL of an empty database, without #NAME."""
        name = f"test_{next(self._numbers)}"
        self.sql(f"CREATE DATABASE {name}")
        return self.url(name)

    def drop_database(self, url):
        self.sql(f"DROP DATABASE IF EXISTS {urlsplit(url).path[1:]} WITH (FORCE)")

    def sql(self, query, url=None):
        """Runs SQL on a connection of its own, and gives the rows if there are any."""
        import psycopg

        with psycopg.connect((url or self.url()).partition("#")[0], autocommit=True) as connection:
            cursor = connection.execute(query)
            return cursor.fetchall() if cursor.description else None
