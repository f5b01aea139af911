"""The audit's check of receipts: each was signed by a key on record at the time, and agrees with its event."""

from contextlib import suppress

from ..eventstore.errors import Failure
from ..eventstore.records import Finding, Row
from ..eventstore.store import Store
from .receipts import disagreement
from .stream import Fact
from .streams.log import KeyAdded
from .streams.objective import Verified

WATCHED = (KeyAdded, Verified)


class Signatures:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._keys: list[str] = []

    def take(self, row: Row, fact: Fact) -> Finding | None:
        if isinstance(fact, KeyAdded):
            self._keys = [fact.public_key, *(key for key in self._keys if key != fact.replaces)]
        elif isinstance(fact, Verified):
            with suppress(Failure):  # Damaged content is reported where blobs are verified.
                receipt = self._store.content(row) if row.blob else b""
                if receipt is not None and (problem := disagreement(receipt, row.stream, fact, self._keys)):
                    return Finding(row.seq, problem.code, f"{row.stream}: the receipt is not valid: {problem}")
        return None
