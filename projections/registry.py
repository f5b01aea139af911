"""Which stream types and projections a handle knows. Nothing stored in a log ever adds to them."""

from collections.abc import Iterable
from importlib import import_module
from typing import TYPE_CHECKING, Any

from ..eventstore.errors import BadInput
from .projection import Projection

if TYPE_CHECKING:
    from .stream import StreamType

BUILT_IN = frozenset(
    ["archive", "source", "hook", "process", "objective", "verification", "session", "transfer", "log"]
)
"""Each is loaded on first use, because a free-form append needs none of them."""
SPANNING = frozenset(["session", "transfer"])
"""Kinds that have rules across streams."""


class Registry:
    def __init__(self, plugins: Iterable[object] = ()) -> None:
        self._types: dict[str, StreamType[Any]] = {}
        self.projections: dict[str, Projection[Any]] = {}
        for plugin in plugins:
            self.register(plugin)

    def register(self, plugin: object) -> None:
        """Add a stream type, a projection, or a list of them."""
        from .stream import StreamType

        match plugin:
            case StreamType(kind=kind):
                if kind in BUILT_IN or "/" in kind or self._types.setdefault(kind, plugin) is not plugin:
                    raise _invalid(f"The kind {kind!r} is taken, or holds a slash.")
            case Projection(name=name):
                if self.projections.setdefault(name, plugin) is not plugin:
                    raise _invalid(f"The projection name {name!r} is taken.")
            case list() | tuple():
                for item in plugin:
                    self.register(item)
            case _:
                raise _invalid(f"{plugin!r:.80} is neither a StreamType nor a Projection.")

    def is_free_form(self, kind: str) -> bool:
        return kind not in BUILT_IN and kind not in self._types

    def type_for(self, kind: str) -> "StreamType[Any] | None":
        if kind not in self._types and kind in BUILT_IN:
            self._types[kind] = built_in(kind)
        return self._types.get(kind)


def built_in(kind: str) -> "StreamType[Any]":
    stream_type: StreamType[Any] = getattr(import_module(f".streams.{kind}", __package__), kind.upper())
    return stream_type


def _invalid(message: str) -> BadInput:
    return BadInput("plugin.invalid", message, "Register evlog.StreamType or evlog.Projection objects.")
