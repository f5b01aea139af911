"""The public names are a promise: a change here is a change for users."""

import ast
import subprocess
import sys

import pytest

import evlog
from support import ROOT

NAMES = {
    *("open", "Log", "Event", "Record", "Audit"),
    *("Error", "BadInput", "Refused", "Conflict", "Failure", "Unknown"),
    *("FrozenObjective", "Verification", "Progress", "Pursuit", "ReceiptCheck", "check_receipt", "public_key"),
    *("SessionSummary", "SessionDetail", "TransferSummary"),
    *("Compaction", "Context", "Check", "doctor", "Setup", "setup", "SourceSummary", "Tick"),
    *("ProofCheck", "check_proof", "load", "salvage", "Losses", "Erasure"),
    *("Status", "Hit", "UsageRow"),
    *("FleetLog", "Pushed", "fleet", "pull"),
    *("Run", "Activity", "Incident"),
    *("StreamType", "Fact", "State", "Projection"),
    *("Imported", "Captured", "ArchiveSummary", "Conversation", "Entry", "Oddity"),
}
HANDLE = {
    *("id", "path", "close", "register"),
    *("append", "commit", "read", "revision", "content", "state", "transact", "replay"),
    *("import_paths", "capture", "archives", "conversation"),
    *("freeze", "amend", "objectives", "verify", "assess", "progress", "pursue", "receipt"),
    *("public_keys", "rotate_key"),
    *("attach", "start_session", "detach", "note", "sessions", "session", "send", "transfers", "transfer"),
    *("context", "compact", "add_source", "remove_source", "sources", "tick"),
    *("checkpoint", "prove", "backup", "push", "export", "erase"),
    *("status", "search", "usage", "sql", "report"),
    *("run", "runs", "output", "excerpt", "stop", "recover", "resolve"),
}


def modules_loaded_by(code):
    script = f"import sys; before = set(sys.modules); {code}; print(*set(sys.modules) - before)"
    return set(subprocess.check_output([sys.executable, "-I", "-c", script], text=True).split())


def test_the_public_names():
    assert set(evlog.__all__) == set(dir(evlog)) == NAMES
    assert all(callable(getattr(evlog, name)) for name in NAMES)
    assert {name for name in dir(evlog.Log) if not name.startswith("_")} == HANDLE
    with pytest.raises(AttributeError, match="Store"):
        _ = evlog.Store


def test_type_checkers_see_the_same_names():
    nodes = ast.walk(ast.parse((ROOT / "__init__.py").read_text()))
    assert {node.asname for node in nodes if isinstance(node, ast.alias) and node.asname} | {"open"} == NAMES


def test_importing_evlog_loads_nothing_else():
    assert modules_loaded_by("import evlog") == {"evlog"}


def test_appending_to_an_existing_log_loads_no_heavy_library(log):
    loaded = modules_loaded_by("import evlog; evlog.open().append('note/1', 'written', {})")
    assert log.revision("note/1") == 1
    assert not loaded & {"msgspec", "rich", "sqlite_utils", "typer", "zstandard"}
