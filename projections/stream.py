"""What a kind of stream is: its facts, how they fold into a state, and the rules that they obey."""

import copy
import typing
from collections.abc import Callable
from functools import cached_property
from typing import Any, Generic, TypeVar

import msgspec

from ..eventstore import data
from ..eventstore.errors import BadInput, Error

S = TypeVar("S")
_TAG_FIELD = "$type"
# Passed unseen by type checkers, which would have every subclass repeat `frozen=True`.
_IMMUTABLE: dict[str, Any] = {"frozen": True, "omit_defaults": True}


class Fact(msgspec.Struct, forbid_unknown_fields=True, tag_field=_TAG_FIELD, **_IMMUTABLE):
    """A typed event. Give each class its stored name: `class Paid(Fact, tag="order.paid.v1")`."""

    def upcast(self) -> "Fact | None":
        """An old version returns itself as the next one. It can then be read, but not written."""
        return None


class State(msgspec.Struct, **_IMMUTABLE):
    """A base for states. Defaults are left out of the state digest, so adding a field keeps it."""

    def __reduce__(self) -> tuple[Any, ...]:
        """A default is known by identity, so a state that a long replay sets aside must not copy it."""
        names = self.__struct_fields__
        defaults = dict(zip(reversed(names), reversed(self.__struct_defaults__), strict=False))
        given = {name: value for name in names if (value := getattr(self, name)) is not defaults.get(name, self)}
        return _restored, (type(self), given)


def _restored(state_class: type[State], given: dict[str, Any]) -> State:
    return state_class(**given)


class Unreadable(Exception):
    """A stored event that this stream type cannot turn into a fact."""

    def __init__(self, code: str, reason: str) -> None:
        super().__init__(reason)
        self.code = code


def type_of(fact: Fact | type[Fact]) -> str:
    return str(fact.__struct_config__.tag)


class StreamType(Generic[S]):
    """The streams named `kind/...`.

    `evolve` is total and sees every fact in its newest version. `violation` names the rule that a
    fact breaks, and sees the version that was stored, so that a tightened rule spares old logs.
    `unfinished` says what is still open in a state, if anything. Only the constructor and `kind` are public.
    """

    def __init__(
        self,
        kind: str,
        facts: Any,
        initial: S,
        evolve: Callable[[S, Any], S],
        violation: Callable[[S, Any], str | None] = lambda state, fact: None,
        *,
        unfinished: Callable[[S], str | None] = lambda state: None,
    ) -> None:
        classes = facts if isinstance(facts, tuple) else typing.get_args(facts) or (facts,)
        self._classes: dict[str, type[Fact]] = {}
        for fact in classes:
            is_fact = isinstance(fact, type) and issubclass(fact, Fact)
            if not is_fact or type_of(fact) in (fact.__name__, *self._classes):
                raise BadInput(
                    "plugin.invalid",
                    f"{fact!r} needs to be a Fact with a stored name of its own.",
                    'Declare it like this: class Paid(evlog.Fact, tag="order.paid.v1")',
                )
            self._classes[type_of(fact)] = fact
        self.kind = kind
        self._initial = initial
        self._has_old_versions = any(fact.upcast is not Fact.upcast for fact in classes)
        self._evolve = evolve
        self._violation = violation
        self._unfinished = unfinished

    @cached_property
    def _decoders(self) -> dict[str, Callable[[str], Fact]]:
        return {name: msgspec.json.Decoder(fact).decode for name, fact in self._classes.items()}

    @property
    def initial(self) -> S:
        """A user's `evolve` may change a dict in place, and must not change every stream's."""
        return self._initial if isinstance(self._initial, State) else copy.deepcopy(self._initial)

    @property
    def types(self) -> list[str]:
        return list(self._classes)

    def decode(self, type_: str, text: str) -> Fact:
        try:
            return self._decoders[type_](text)
        except KeyError:
            raise Unreadable("type.unknown", f"{type_} is not a known type for {self.kind} streams") from None
        except (msgspec.DecodeError, RecursionError) as error:
            raise Unreadable("data.malformed", f"its data does not fit {type_}: {error}") from None

    def fold(self, state: S, fact: Fact) -> S:
        try:
            return self._evolve(state, _newest(fact) if self._has_old_versions else fact)
        except Exception as error:
            raise self._failed(error) from error

    def step(self, state: S, fact: Fact) -> tuple[str | None, S]:
        """The rule that the fact breaks, if any, and the state after it."""
        try:
            return self._violation(state, fact), self._evolve(state, _newest(fact) if self._has_old_versions else fact)
        except Exception as error:
            raise self._failed(error) from error

    def newest(self, fact: Fact) -> Fact:
        try:
            return _newest(fact)
        except Exception as error:
            raise self._failed(error) from error

    def violation(self, state: S, fact: Fact) -> str | None:
        try:
            return self._violation(state, fact)
        except Exception as error:
            raise self._failed(error) from error

    def unfinished(self, state: S) -> str | None:
        try:
            return self._unfinished(state)
        except Exception as error:
            raise self._failed(error) from error

    def _failed(self, error: Exception) -> Error:
        message = f"The {self.kind} stream type raised {error!r:.200}."
        return BadInput("plugin.failed", message, "Mend it: its functions must accept every state and fact.")


def _newest(fact: Fact) -> Fact:
    while (newer := fact.upcast()) is not None:
        if type(newer) is type(fact):
            raise TypeError("upcast must return the next version, or None")
        fact = newer
    return fact


def encode(fact: Fact) -> str:
    try:
        fields = msgspec.to_builtins(fact, str_keys=True)
    except (TypeError, ValueError, RecursionError) as error:
        raise data.invalid(f"cannot be written as JSON: {error}") from None
    del fields[_TAG_FIELD]  # The type has a column of its own.
    return data.encode(fields)
