"""A prompt as it is typed into a client, and how to know it again in the client's transcript."""

import re
import unicodedata

from ..eventstore.errors import BadInput

MAX_BYTES = 256 << 10
MAX_INPUT = 4 * MAX_BYTES
"""Before line ends are tidied. A reader may stop one byte past this: what it has by then is refused."""
END = "[end]"
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_PASTE_TAGS = re.compile(r"</?pasted_content id=\"[^\"]*\">")


def as_text(text: str) -> str:
    """Control characters are spelt out: a real escape could end the paste and turn the rest into keys."""
    lines = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").strip("\n")
    plain = _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], lines)
    if not plain.strip() or len(plain.encode()) > MAX_BYTES or len(text.encode(errors="replace")) > MAX_INPUT:
        hint = "Put long material in a file, and tell the agent where it is."
        raise BadInput("prompt.invalid", "A prompt is some text, up to 256 KiB. Nothing was sent.", hint)
    return plain


def enveloped(text: str, marker: str) -> str:
    """With fixed ends, a leading ! or / and a trailing @word or backslash are only text."""
    return f"{marker} {text} {END}"


def marker_for(identifier: str) -> str:
    return f"[evlog:{identifier}]"


def is_same(sent: str, recorded: str) -> bool:
    """Clients trim, expand tabs, compose accents, drop invisible characters and wrap long pastes."""
    return _essence(sent) == _essence(recorded)


def _essence(text: str) -> str:
    visible = (c for c in _PASTE_TAGS.sub("", text) if not c.isspace() and unicodedata.category(c) != "Cf")
    return unicodedata.normalize("NFC", "".join(visible))
