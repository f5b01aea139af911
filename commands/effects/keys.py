"""The machine's Ed25519 signing key, in a file that only its owner can read."""

import os
import re
import shlex
import stat
from contextlib import suppress

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from . import atomic

_PEM = serialization.Encoding.PEM


class UnusableKey(Exception):
    def __init__(self, reason: str, remedy: str) -> None:
        super().__init__(reason)
        self.remedy = remedy


def load(path: str) -> Ed25519PrivateKey:
    """Made on first use. Checked on every load, so load it again just before signing."""
    try:
        if not os.path.lexists(path):
            store(path, Ed25519PrivateKey.generate(), replace=False)
        status = os.lstat(path)
        if not stat.S_ISREG(status.st_mode):
            raise UnusableKey(f"{path} is not a regular file", "Make a new key: evlog key rotate")
        if os.name == "posix" and (status.st_mode & 0o077 or status.st_uid != os.geteuid()):
            remedy = f"If nobody has read it: chmod 600 {shlex.quote(path)}. Otherwise: evlog key rotate"
            raise UnusableKey(f"{path} is open to other users", remedy)
        if key := _read(path):
            return key
    except OSError as error:
        raise UnusableKey(f"{path}: {error.strerror}", "Check that folder's permissions and free space.") from None
    raise UnusableKey(f"{path} holds no Ed25519 private key", "Make a new key: evlog key rotate")


def public_half(path: str) -> bytes | None:
    """Even of a key that is too exposed to sign with: that is the one that most needs retiring."""
    with suppress(OSError):
        if os.path.isfile(path) and (key := _read(path)):
            return public_bytes(key)
    return None


def _read(path: str) -> Ed25519PrivateKey | None:
    with open(path, "rb") as file, suppress(ValueError, TypeError, UnsupportedAlgorithm):
        if isinstance(key := serialization.load_pem_private_key(file.read(1 << 16), None), Ed25519PrivateKey):
            return key
    return None


def store(path: str, key: Ed25519PrivateKey, replace: bool) -> None:
    """Whole or not at all. Of two first uses at once, one key wins."""
    folder = os.path.dirname(path)
    os.makedirs(os.path.dirname(folder), 0o700, exist_ok=True)
    os.makedirs(folder, 0o700, exist_ok=True)
    pem = key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    with atomic.staged(folder, pem) as temporary, suppress(FileExistsError):
        (os.replace if replace else os.link)(temporary, path)


def generate() -> Ed25519PrivateKey:
    return Ed25519PrivateKey.generate()


def public_bytes(key: Ed25519PrivateKey) -> bytes:
    return key.public_key().public_bytes_raw()


def to_pem(public_key: bytes) -> str:
    key = Ed25519PublicKey.from_public_bytes(public_key)
    return key.public_bytes(_PEM, serialization.PublicFormat.SubjectPublicKeyInfo).decode()


def from_pem(text: bytes) -> list[bytes]:
    """Every Ed25519 public key in the text."""
    found = []
    text = text.replace(b"\0", b"")  # PowerShell's `>` writes UTF-16.
    for block in re.findall(rb"-----BEGIN PUBLIC KEY-----[^-]*-----END PUBLIC KEY-----", text):
        with suppress(ValueError, UnsupportedAlgorithm):
            lines = b"\n".join(filter(None, map(bytes.strip, block.splitlines())))
            if isinstance(key := serialization.load_pem_public_key(lines), Ed25519PublicKey):
                found.append(key.public_bytes_raw())
    return found
