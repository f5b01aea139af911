"""Finding a stream by the start of its id."""

from ..eventstore.errors import BadInput, command
from ..eventstore.store import Store


def complete(store: Store, kind: str, identifier: str) -> str | None:
    """The stream of this kind whose id is `identifier` or the only one to start with it."""
    wanted = f"{kind}/{identifier.removeprefix(kind + '/')}"
    names = store.streams(wanted, limit=4) if identifier and identifier.isprintable() else []
    if len(names) > 1 and names[0] != wanted:
        candidates = ", ".join(name.partition("/")[2] for name in names)
        raise BadInput(
            "id.ambiguous",
            f"{identifier!r} fits more than one {kind}: {candidates}{', ...' * (len(names) > 3)}",
            f"Give more of the id, as in {command('events', '--stream', names[0])}",
        )
    return names[0] if names else None
