"""Where evlog keeps its files."""

import os

from ..eventstore import headnote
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


def private_paths(log: str) -> list[str]:
    """What a sandbox must not see: the home folder with its keys, and a log that lies elsewhere."""
    folder = os.path.realpath(home())
    os.makedirs(folder, 0o700, exist_ok=True)  # What does not exist yet cannot be covered.
    place, name = os.path.split(log)
    if place == folder:
        return [folder]
    # Nor can the files that appear later beside the log. Empty, they mean the same as when they are absent.
    for suffix in (headnote.SUFFIX, "-journal"):
        if not os.path.lexists(log + suffix):
            os.close(os.open(log + suffix, os.O_CREAT | os.O_WRONLY, 0o600))
    own = [other for other in os.listdir(place) if other == name or other.startswith((name + ".", name + "-"))]
    return [folder, *(os.path.join(place, other) for other in own)]
