"""A verifier written from docs/format.md alone. It imports nothing of evlog, and logs reach it as files."""

import json
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from blake3 import blake3

from support import ROOT, Cli

RESERVED = {"archive", "source", "hook", "process", "objective", "verification", "session", "transfer", "log"}


class Damaged(Exception):
    pass


def check(holds, what):
    if not holds:
        raise Damaged(what)


def hashed(text, raw=b""):
    return blake3(text.encode() + raw).hexdigest()


def verify(path):
    """The hash of the last event."""
    note = Path(f"{path}.head")
    noted, _, checksum = (note.read_text() if note.exists() else "").strip().rpartition(" ")
    with closing(sqlite3.connect(path)) as db:
        check(
            db.execute("SELECT * FROM pragma_application_id, pragma_user_version").fetchone() == (0x65766C67, 1),
            "format",
        )
        [(log_id,)] = db.execute("SELECT id FROM log")
        blobs = {seq: blob for seq, *blob in db.execute("SELECT seq, salt, codec, body FROM blobs")}
        columns = "seq, stream, revision, type, at, commit_end, key, blob, data, hash"
        events = db.execute(f"SELECT {columns} FROM events ORDER BY seq").fetchall()
    tombstones = [(e[0], json.loads(e[8])) for e in events if (e[1], e[3]) == ("log/erasures", "log.erased.v1")]
    hashes, revisions, open_until = [hashed(f"evlog.log.v1\n{log_id}")], Counter(), 0
    for *fields, stored_hash in events:
        seq, stream, revision, _, _, commit_end, key, digest, _ = fields
        texts = ["" if field is None else str(field) for field in fields]
        check(seq == len(hashes) and "" not in (key, digest), "chain")
        hashes.append(hashed("\n".join(["evlog.event.v1", hashes[-1], *texts])))
        check(hashes[-1] == stored_hash, "chain")
        revisions[stream] += 1
        check(revision == revisions[stream], "revision")
        check(commit_end >= seq if seq > open_until else (commit_end, key) == (open_until, None), "commit")
        open_until = commit_end
        if seq in blobs:
            salt, codec, body = blobs.pop(seq)
            check(hashed(f"evlog.blob.v1\n{salt.hex()}\n{codec}\n", body) == digest, "blob")
        elif digest:
            check(any(seq < at and t["stream"] == stream and seq <= t["through"] for at, t in tombstones), "blob")
    check(open_until == len(events), "commit")
    check(not blobs, "blob")
    if checksum == hashed(noted)[:8]:
        _, noted_id, seq, noted_hash = noted.split(" ")
        check(noted_id == log_id and hashes[int(seq) :][:1] == [noted_hash], "head")
    return hashes[-1]


PROCESS = dict.fromkeys(["request", "start", "stop_reason", "unkillable", "end", "resolution"])
PROCESS |= {"stored_bytes": 0, "missing_bytes": 0}


def fold_process(state, type_, data):
    whole = {"$type": type_} | data
    changes = {
        "requested": {"request": whole},
        "started": {"start": whole},
        "ended": {"end": whole},
        "output": {"stored_bytes": state["stored_bytes"] + data.get("size", 0)},
        "output_cut": {"missing_bytes": data.get("missing")},
        "stopping": {"stop_reason": state["stop_reason"] or data.get("reason")},
        "unkillable": {"unkillable": data.get("reason")},
        "resolved": {"resolution": data.get("outcome")},
    }
    return state | changes[type_.split(".")[1]]


def state_digest(path):
    """For a log of archives, runs and free-form streams."""
    with closing(sqlite3.connect(path)) as db:
        events = db.execute("SELECT stream, revision, type, data FROM events ORDER BY seq").fetchall()
    free, states, revisions = "evlog.free-form.v1\n", {}, {}
    for stream, revision, type_, text in events:
        if stream.partition("/")[0] not in RESERVED:
            free += f"{stream}\n{type_}\n{text}\n"
            continue
        data, revisions[stream] = json.loads(text), revision
        if stream.startswith("process/"):
            states[stream] = fold_process(states.get(stream, PROCESS), type_, data)
            continue
        state = states.setdefault(stream, {"source": None, "generations": []})
        if type_ == "archive.started.v1":
            state["source"] = data.get("source")
            state["generations"].append({"size": 0, "messages": 0, "parts_at": data.get("parts_at")})
        last = state["generations"][-1]
        last["size"] += data.get("size", 0)
        last["messages"] += data.get("messages", 0)
        last["partial"] = data.get("more", False)
    defaults = {"source": None, "size": 0, "messages": 0, "parts_at": None, "partial": False} | PROCESS

    def trimmed(state):
        return {name: value for name, value in state.items() if (name, value) not in defaults.items()}

    lines = ""
    for stream, state in sorted(states.items()):
        if "generations" in state:
            state["generations"] = list(map(trimmed, state["generations"]))
        line = [stream, revisions[stream], trimmed(state)]
        lines += json.dumps(line, separators=(",", ":"), ensure_ascii=False) + "\n"
    return hashed("evlog.state.v1\n", bytes.fromhex(hashed(free)) + lines.encode())


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """Events 1-2 and 3-4 are two generations of a file, 5 and 6 free-form, and 7-8 a capture."""
    cli = Cli(tmp_path_factory.mktemp("format"))
    source, transcript = cli.cwd / "séance.jsonl", (ROOT / "examples" / "session.jsonl").read_bytes()
    for content in (transcript, transcript[:900]):
        source.write_bytes(content)
        cli("import", source)
    cli("append", "note/é", "written", "--data", '{"text": "two\\nlines ✓"}', "--key", "once")
    cli("append", "note/é", "attached", "--content", source)
    cli("capture", "chat", input='[{"role": "user", "content": "Hello"}]')
    return cli


@pytest.fixture
def copy(written, tmp_path):
    return shutil.copytree(written.home, tmp_path / "copy") / "log.db"


def tamper(path, script):
    with closing(sqlite3.connect(path)) as db:
        for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'").fetchall():
            db.execute(f"DROP TRIGGER {name}")
        db.executescript(script)


def test_the_verifier_agrees_with_replay(written):
    audit = written.json("replay")
    assert (audit["events"], audit["head"]) == (8, verify(written.log))
    assert audit["state_digest"] == state_digest(written.log)


def test_the_verifier_agrees_with_replay_on_runs(cli):
    cli("run", "--key", "once", "--keep-output", 8, "--", "seq", 100)
    cli("run", "--timeout", 0.1, "--", "sleep", 60, status=124)
    audit = cli.json("replay")
    assert (audit["head"], audit["state_digest"]) == (verify(cli.log), state_digest(cli.log))
    assert hashed("evlog.run.v1\nonce")[:16] == cli.json("ps", "--all")[0]["id"]


@pytest.mark.parametrize(
    ("script", "what"),
    [
        *[
            (f"UPDATE events SET {c} = {c} || '0' WHERE seq = 5", "chain")
            for c in ("stream", "type", "at", "key", "data")
        ],
        ("UPDATE events SET revision = 9 WHERE seq = 5", "chain"),
        ("UPDATE events SET commit_end = 6 WHERE seq = 5", "chain"),
        ("UPDATE events SET blob = '' WHERE seq = 5", "chain"),
        ("UPDATE log SET id = 'another'", "chain"),
        ("DELETE FROM events WHERE seq = 5", "chain"),
        ("UPDATE blobs SET body = x'00' WHERE seq = 2", "blob"),
        ("DELETE FROM blobs WHERE seq = 6", "blob"),
        ("INSERT INTO blobs VALUES (99, x'00', 'raw', x'00')", "blob"),
        ("DELETE FROM events WHERE seq > 7; DELETE FROM blobs WHERE seq > 7", "commit"),
        ("DELETE FROM events WHERE seq > 6; DELETE FROM blobs WHERE seq > 6", "head"),
    ],
)
def test_the_verifier_rejects_a_changed_log(copy, script, what):
    verify(copy)
    tamper(copy, script)
    with pytest.raises(Damaged, match=what):
        verify(copy)


def test_replay_accepts_an_erasure_written_from_the_page(copy, cli):
    data = json.dumps({"stream": "note/é", "through": 6, "actor": "test", "reason": "a secret"})
    fields = [9, "log/erasures", 1, "log.erased.v1", "2026-03-02T09:14:02.000000Z", 9]
    head = hashed("\n".join(["evlog.event.v1", verify(copy), *map(str, fields), "", "", data]))
    with closing(sqlite3.connect(copy)) as db, db:
        db.execute("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, NULL, NULL, ?, ?)", [*fields, data, head])
        db.execute("DELETE FROM blobs WHERE seq = 6")
    audit = cli.json("replay", "--log", copy)
    assert (audit["verdict"], audit["erased_blobs"], audit["head"]) == ("intact", 1, verify(copy))
