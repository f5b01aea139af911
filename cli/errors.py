"""How an error is shown."""

import re
import sys

from ..eventstore.errors import Error
from . import render
from .app import call

# An error may quote a URL, even as a path. A password can hold any sign, so too much is hidden and never too little.
_PASSWORDS = (r"(?s)(password=).*", r"(?s)((?:://|postgres(?:ql)?:/)[^\s:/]*:).*(?=@|password=)")


def report(error: Error, as_json: bool, **result: object) -> int:
    """Gives the exit status. `result` is what the command did all the same, for its one JSON value."""
    for pattern in _PASSWORDS:
        error.message, error.hint = (re.sub(pattern, r"\1***", text) for text in (error.message, error.hint))
    if as_json:
        render.json({**result, "error": {"code": error.code, "message": error.message, "hint": error.hint}})
    sys.stdout.flush()  # First, so that a failing stdout is reported once.
    render.warn(f"evlog: {error.message} [{error.code}]\n{error.hint}")
    return call.error_status or error.exit_code
