"""Events on users' own streams."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from ..eventstore import data
from ..eventstore.errors import Conflict, Refused
from ..eventstore.records import Commit, Draft, check_stream, kind_of
from ..eventstore.store import Store, checked_streams
from ..projections.registry import BUILT_IN, Registry

if TYPE_CHECKING:
    from .transact import Transaction


class Event(NamedTuple):
    """An event to commit. `data` is JSON and stays for ever; `content` is bytes that can be erased."""

    stream: str
    type: str
    data: Any
    content: bytes | None = None


def check_writable(stream: str) -> None:
    check_stream(stream)
    if kind_of(stream) in BUILT_IN:
        raise Refused(
            "stream.built_in",
            f"Only evlog's own commands write to {kind_of(stream)} streams.",
            "Use a kind of your own, as in: evlog append note/today written",
        )


def commit(
    store: Store, registry: Registry, events: Iterable[Event], expect: Mapping[str, int], key: str | None
) -> Commit:
    drafts = [Draft(stream, type_, data.encode(value), content) for stream, type_, value, content in events]
    streams = {draft.stream for draft in drafts}
    for stream in streams:
        check_writable(stream)
    typed = {stream for stream in streams if not registry.is_free_form(kind_of(stream))}
    if not typed:
        return store.commit(drafts, expect, key)
    checked_streams(drafts, expect, key)

    def decide(transaction: "Transaction") -> "Transaction":
        for stream in typed:
            transaction.state(stream)
        for stream in expect.keys() - typed:
            transaction.expect[stream] = store.revision(stream)
        # Asked after every read, or a twin request that lands meanwhile would look like a conflict.
        if key is not None and store.committed_under(key):
            # The rules were checked the first time. The store says whether this is the same request.
            transaction.drafts = drafts
            return transaction
        for stream, expected in expect.items():
            if (actual := transaction.expect[stream]) != expected:
                raise Conflict(stream, expected, actual)  # The caller's own revision is not retried.
        for draft in drafts:
            if draft.stream in typed:
                transaction.add(draft)
            else:
                transaction.drafts.append(draft)
        return transaction

    from .transact import Ledger

    return Ledger(store, registry).transact(decide, key).commit
