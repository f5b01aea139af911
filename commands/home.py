"""Where evlog keeps its files."""

import os

from ..eventstore.errors import BadInput

SERVER_SCHEMES = ("postgresql://", "postgres://")


def home() -> str:
    if chosen := os.environ.get("EVLOG_HOME"):
        return os.path.abspath(os.path.expanduser(chosen))
    import platformdirs

    return platformdirs.user_data_dir("evlog", appauthor=False)


def log_location(chosen: str | os.PathLike[str] | None = None) -> str:
    location = os.fspath(chosen or os.environ.get("EVLOG_LOG") or os.path.join(home(), "log.db"))
    if "://" in location:
        # The URL is not repeated: it may hold a password.
        raise BadInput(
            "log.unsupported", "This needs a log in a file, not at a URL.", "Give --log a path, and use evlog push."
        )
    return os.path.expanduser(location)


def local_log(chosen: str | None) -> str:
    """A hook cannot wait for a server, so where a URL is named it records in the home folder's log."""
    named = chosen or os.environ.get("EVLOG_LOG") or ""
    return log_location(os.path.join(home(), "log.db") if named.startswith(SERVER_SCHEMES) else chosen)
