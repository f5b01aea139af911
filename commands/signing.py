"""The signing key and its record in the log, and checking a receipt with no log at all."""

import os
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import msgspec

from ..eventstore.checkpoint import verifier_key
from ..eventstore.errors import BadInput, Failure, unavailable
from ..eventstore.files import sync_folder
from ..eventstore.lock import FileLock
from ..projections import receipts
from ..projections.receipts import Verification
from ..projections.streams.log import KEYS, KeyAdded
from .effects import files, identity, keys, worktree
from .home import home
from .transact import Ledger, Transaction
from .workspace import looking

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey


class ReceiptCheck(msgspec.Struct, frozen=True, kw_only=True):
    valid: bool
    """It is authentic, and a pass, of the objective and for the workspace if those were given."""
    authentic: bool
    code: str
    reason: str
    workspace_matches: bool | None = None
    verification: Verification | None = None


def key_path() -> str:
    return os.path.join(home(), "keys", "signing.pem")


def signing_key() -> "Ed25519PrivateKey":
    try:
        is_new = not os.path.lexists(key_path())
        key = keys.load(key_path())
    except keys.UnusableKey as error:
        raise Failure("key.unusable", f"The signing key cannot be used: {error}.", error.remedy) from None
    if is_new:
        _sync_key_folders()
    return key


def _sync_key_folders() -> None:
    sync_folder(os.path.dirname(key_path()))
    sync_folder(home())


def public_key() -> str:
    """This machine's public key, in PEM. The key pair is made on first use."""
    return keys.to_pem(keys.public_bytes(signing_key()))


def recorded_keys(ledger: Ledger) -> list[str]:
    known = ledger.load(KEYS).state
    unrecorded = [key for key in known.retired if key not in known.keys]  # They signed only checkpoints.
    return [keys.to_pem(bytes.fromhex(key)) for key in [*unrecorded, *known.keys]]


def note_key(transaction: Transaction, key: "Ed25519PrivateKey", replaces: str | None = None) -> None:
    """A key is on record no later than the first thing that it signs."""
    public, known = keys.public_bytes(key).hex(), transaction.state(KEYS)
    if public in known.retired:
        raise Failure("key.retired", f"The key in {key_path()} was rotated out.", "Make a new one: evlog key rotate")
    if public not in known.keys:
        transaction.record(KEYS, KeyAdded(public, identity.this_host(), replaces))


def rotate(ledger: Ledger) -> str:
    """The file changes first: if this is cut short, the new key is recorded when it first signs."""
    new = keys.generate()
    try:
        os.makedirs(home(), 0o700, exist_ok=True)
        with FileLock(os.path.join(home(), "keys.lock")):
            old = keys.public_half(key_path())
            keys.store(key_path(), new, replace=True)
            _sync_key_folders()
            ledger.transact(lambda transaction: note_key(transaction, new, old.hex() if old else None))
    except OSError as error:
        raise unavailable(key_path(), error.strerror) from error
    return keys.to_pem(keys.public_bytes(new))


def trusted_keys(public_key: str | bytes) -> list[bytes]:
    trusted = keys.from_pem(public_key.encode() if isinstance(public_key, str) else public_key)
    if not trusted:
        raise BadInput(
            "key.invalid", "That is no Ed25519 public key in PEM.", "The signer gets it by: evlog key export"
        )
    return trusted


def note_verifier_key(name: str) -> str:
    return verifier_key(name, keys.public_bytes(signing_key()))


def check_receipt(
    receipt: bytes,
    public_key: str | bytes,
    *,
    workspace: str | os.PathLike[str] | None = None,
    objective_digest: str | None = None,
    ignore: Sequence[str | os.PathLike[str]] = (),
) -> ReceiptCheck:
    """Check a receipt against one or more PEM public keys. It needs no log.

    `objective_digest`, or its first 16 digits or more, accepts only a receipt for that frozen objective.
    `ignore` names files that may have been put into the workspace since, such as the receipt itself.
    """
    trusted = trusted_keys(public_key)
    if workspace is not None and not os.path.isdir(workspace):
        raise BadInput("workspace.invalid", f"There is no folder {workspace}.", "Name the folder that was verified.")
    if objective_digest is not None and not re.fullmatch("[0-9a-fA-F]{16,64}", objective_digest):
        message = f"{objective_digest!r:.80} is not 16 to 64 hex digits of an objective's digest."
        raise BadInput("usage", message, "See the digests: evlog objective list --json")
    try:
        signed = receipts.unseal(receipt, trusted)
    except receipts.InvalidReceipt as problem:
        return ReceiptCheck(valid=False, authentic=False, code=problem.code, reason=str(problem))
    matches = None if workspace is None else _is_tree(os.path.realpath(workspace), signed, ignore)
    code, reason = "receipt.passed", "it is authentic, and every check passed"
    if objective_digest and not signed.objective_digest.startswith(objective_digest.lower()):
        code, reason = "receipt.other_objective", f"it is authentic, but for the objective {signed.objective_digest}"
    elif signed.result != "passed":
        code, reason = "receipt.not_a_pass", f"it is authentic, but its result is {signed.result}"
    elif matches is False:
        code, reason = "receipt.other_tree", "it is an authentic pass, but for another tree than this workspace"
    return ReceiptCheck(
        valid=code == "receipt.passed",
        authentic=True,
        code=code,
        reason=reason,
        workspace_matches=matches,
        verification=signed,
    )


def _is_tree(workspace: str, signed: Verification, ignore: Sequence[str | os.PathLike[str]]) -> bool:
    with looking():
        now = worktree.snapshot(workspace, signed.left_out, files.Reader())
    extra = [os.path.relpath(os.path.realpath(path), workspace).replace(os.sep, "/") for path in ignore]
    # Each of them may, or may not, have been there when the tree was verified.
    for absent in [[], *([path] for path in extra), extra]:
        if now._replace(files={path: d for path, d in now.files.items() if path not in absent}).digest == signed.tree:
            return True
    return False
