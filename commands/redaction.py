"""Taking secrets out of text before it is stored, even when they are split between chunks."""

import os
import re
from collections.abc import Mapping, Sequence
from functools import cached_property

MARK = b"[redacted]"
LONGEST = 8192
"""Bytes that may be held back while they could still turn out to be a secret."""
_SHORTEST_VALUE = 6

_WORD = rb"[A-Za-z0-9_-]"
# Openings, the characters that follow, and how many of them make a token.
_TOKENS = [
    (b"sk-ant- sk-proj- glpat- github_pat_ pypi-AgE AIza ya29.", _WORD, 16),
    (b"ghp_ gho_ ghu_ ghs_ ghr_ npm_ hf_ sk_live_ sk_test_ rk_live_ whsec_", rb"[A-Za-z0-9]", 20),
    (b"xoxb- xoxp- xoxa- xoxs- xoxr- xapp-", _WORD, 10),
    (b"AKIA ASIA", rb"[A-Z0-9]", 16),
]
_KEY_BODY = rb"(?:[A-Za-z0-9+/=\s\\:,]|-(?!-))*+"
# Openings, a whole secret, and what may yet become one. Of one with a named group, only that is replaced.
_SHAPES = [(openings.split(), b"%s{%d,}+" % (body, least), body + b"*+") for openings, body, least in _TOKENS] + [
    ([b"sk-"], rb"(?<![A-Za-z0-9]sk-)%s{20,}+" % _WORD, _WORD + b"*+"),
    ([b"eyJ"], rb"(?<!%seyJ)%s{8,}+\.%s{8,}+\.%s++" % ((_WORD,) * 4), rb"[A-Za-z0-9_.-]*+"),
    (
        [b"-----BEGIN "],
        rb"[A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----%s(?:-----END [A-Z ]{0,50}-----)?" % _KEY_BODY,
        rb"[A-Z ]*+-{0,5}+%s(?:-{1,5}+[A-Z ]*+-{0,4}+)?" % _KEY_BODY,
    ),
    ([b"Bearer ", b"bearer "], rb"(?P<bearer>[A-Za-z0-9._~+/=-]{16,}+)", rb"[A-Za-z0-9._~+/=-]*+"),
    ([b"://"], rb"[^\s:/@]{0,200}+:(?P<password>[^\s/@]{1,500}+)@", rb"[^\s/@]*+"),
]
_SECRET_NAME = re.compile(
    r"(?:^|[_-])(?:API_?KEY|KEY|PAT|PASS|PWD|AUTH|COOKIE|DSN)$|SECRET|TOKEN(?!S|IZ)|PASSW|PASSPHRASE|CREDENTIAL|_KEY_",
    re.IGNORECASE,
)


def _any_of(literals: Sequence[bytes]) -> bytes:
    return b"(?:%s)" % b"|".join(map(re.escape, literals))


class Secrets:
    """Common token shapes, and the values of variables and options with secret-looking names."""

    def __init__(self, environment: Mapping[str, str], argv: Sequence[str] = ()) -> None:
        named = [item for item in environment.items() if item[0] not in ("PWD", "OLDPWD")]
        for word, following in zip(argv, [*argv[1:], "-"], strict=False):
            name, equals, value = word.partition("=")
            if re.fullmatch(r"[\w-]+", name) and (equals or (name.startswith("--") and following[:1] != "-")):
                named.append((name, value if equals else following))
        values = {os.fsencode(value) for name, value in named if _SECRET_NAME.search(name) and _could_be_secret(value)}
        values |= {value.replace(b"\n", b"\r\n") for value in values}  # As a terminal writes them.
        self.values = sorted(values, key=len, reverse=True)

    @cached_property
    def whole(self) -> re.Pattern[bytes]:
        shapes = [(openings, rest) for openings, rest, _ in _SHAPES]
        return re.compile(b"|".join([*map(re.escape, self.values), *(_any_of(o) + rest for o, rest in shapes)]))

    @cached_property
    def _unfinished(self) -> re.Pattern[bytes]:
        return re.compile(b"(?:%s)\\Z" % b"|".join(_any_of(openings) + rest for openings, _, rest in _SHAPES))

    def undecided_from(self, data: bytes) -> int:
        """Where the end of `data` begins to look like the start of a secret."""
        match = self._unfinished.search(data, max(0, len(data) - LONGEST))
        start = match.start() if match else len(data)
        for literal in [*self.values, *(opening for openings, _, _ in _SHAPES for opening in openings)]:
            at = data.find(literal[:1], max(0, len(data) - len(literal) + 1), start)
            while at >= 0 and not literal.startswith(data[at:]):
                at = data.find(literal[:1], at + 1, start)
            start = start if at < 0 else at
        return start

    def redact(self, text: str) -> str:
        """For command lines and errors. Bytes that are not UTF-8 come out as escapes."""
        return Redactor(self).feed(os.fsencode(text), final=True).decode(errors="backslashreplace")


def _could_be_secret(value: str) -> bool:
    is_path = value.startswith("/") and os.path.lexists(value)
    return len(value) >= _SHORTEST_VALUE and not is_path


class Redactor:
    """One stream's redaction. The result does not depend on how the stream is cut into chunks."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._before = b""  # One byte, for shapes that must not be the end of a longer word.
        self.held = b""

    def feed(self, chunk: bytes, *, final: bool = False) -> bytes:
        data = self._before + self.held + chunk
        position = len(self._before)
        cut = len(data) if final else max(position, self._secrets.undecided_from(data))
        pieces = []
        for match in self._secrets.whole.finditer(data, position):
            if match.end() > cut:
                cut = min(cut, match.start())
                break
            start, end = match.span(match.lastgroup or 0)
            pieces += [data[position:start], MARK]
            position = end
        self._before, self.held = data[max(cut - 1, 0) : cut], data[cut:]
        return b"".join([*pieces, data[position:cut]])
