"""An error that is part of a result, because the rest of the work went on."""

from typing import Self

import msgspec

from ..eventstore.errors import Error


class Problem(msgspec.Struct, frozen=True):
    code: str
    message: str
    hint: str
    exit_code: int

    @classmethod
    def of(cls, error: Error) -> Self:
        return cls(error.code, error.message, error.hint, error.exit_code)
