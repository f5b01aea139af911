"""A verifier written from docs/format.md alone. It imports nothing of evlog, and logs reach it as files."""

import json
import os
import shutil
import sqlite3
import subprocess
from base64 import b64decode
from collections import Counter
from contextlib import closing
from hashlib import sha256
from pathlib import Path

import pytest
from blake3 import blake3
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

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


OBJECTIVE = {"revision": 0, "frozen": None, "frozen_at": 0, "attempts": [], "assessments": []}
OBJECTIVE |= {"pursuit": None, "fresh_start": 0}
PURSUIT = {"by": None, "paused": False, "rounds": 0, "run": None, "verified": True}


def fold_objective(state, type_, data):
    whole, revision, pursuit = {"$type": type_} | data, state["revision"] + 1, state["pursuit"]
    match type_.split(".")[1]:
        case "frozen":
            change = {"frozen": whole, "frozen_at": revision}
        case "verified":
            change = {"attempts": [*state["attempts"], {"verified": whole, "revision": revision}]}
            change |= {"pursuit": pursuit | {"verified": True}} if data.get("ends_round") else {}
        case "assessed":
            change = {"assessments": [*state["assessments"], whole]}
        case "pursued":
            change = {"pursuit": (pursuit or PURSUIT) | {"by": whole, "paused": False}}
            change |= {} if pursuit else {"fresh_start": len(state["attempts"])}
        case "round":
            rounds = pursuit["rounds"] + pursuit["verified"]
            change = {"pursuit": pursuit | {"paused": False, "rounds": rounds, "run": data["run"], "verified": False}}
        case "paused":
            change = {"pursuit": pursuit | {"paused": True}}
        case "concluded" | "abandoned":
            change = {"pursuit": None}
    return state | change | {"revision": revision}


def fold_log(state, type_, data):
    if type_.startswith("log.setup_"):
        return state
    if type_ == "log.erased.v1":
        return state | {"erasures": state["erasures"] + 1}
    retired = [data["replaces"]] if "replaces" in data else []
    return state | {"keys": [*state["keys"], data["public_key"]], "retired": state["retired"] + retired}


def fold_verification(state, type_, data):
    if type_ == "verification.interrupted.v1":
        return state | {"interrupted": True}
    return {"claim": {"$type": type_} | data if type_ == "verification.claimed.v1" else None, "interrupted": False}


SESSION = dict.fromkeys(["name", "binding", "status", "thread", "transcript", "transfer"]) | {"provisional": False}
SESSION |= dict.fromkeys(["reason", "left_transfer", "owner", "last_owner"]) | {"claims": 0}


def fold_session(state, type_, data):
    step, held = type_.split(".")[1], "transfer" in data
    ended = {"status": step, "transfer": None, "left_transfer": state["transfer"] or state["left_transfer"]}
    changes = {
        "opened": data | {"status": "transitioning" if held else "bound", "provisional": held},
        "reserved": data | {"status": "transitioning"},
        "bound": data | ended | {"provisional": False},
        "detached": data | ended,
        "quarantined": data | ended,
        "claimed": data | {"claims": state["claims"] + 1},
        "freed": {"owner": None, "last_owner": data.get("owner")},
    }
    return state | changes.get(step, {})


TRANSFER = {"status": None, "stage": "none"} | dict.fromkeys(["request", "dispatch", "proof", "reason", "decision"])


def fold_transfer(state, type_, data):
    step, whole = type_.split(".")[1], {"$type": type_} | data
    if step in ("text_injected", "enter_dispatched", "agent_accepted"):
        return state | {"stage": step}
    decision = data.get("delivered")
    changes = {
        "prepared": {"request": whole},
        "dispatch_started": {"stage": step, "dispatch": whole},
        "committed": {"stage": "agent_accepted", "proof": whole, "reason": None},
        "aborted": {"reason": data.get("reason")},
        "uncertain": data,
        "decided": {"status": "resolved" if decision else "abort_resolved", "decision": decision},
    }
    return state | {"status": step} | changes.get(step, {})


def fold_hook(state, type_, data):
    return {"calls": state["calls"] + 1, "spooled": state["spooled"] + ("spooled_at" in data)}


SOURCE = {"path": "", "host": "", "declared": False, "client": None, "removed": False}
SOURCE |= {"health": "never_ran", "reason": None, "vanished": 0}


def fold_source(state, type_, data):
    changes = {
        "added": {"client": None, "removed": False} | data,
        "removed": {"removed": True},
        "observed": {"reason": None} | data,
        "vanished": {"vanished": state["vanished"] + len(data.get("archives", []))},
    }
    return state | changes[type_.split(".")[1]]


SUMMARY = {"measurement": None, "version": 0, "covered": 0, "cut_offset": 0, "summarised_at": 0}
FOLDS = {
    "hook": (fold_hook, {"calls": 0, "spooled": 0}),
    "source": (fold_source, SOURCE),
    "session": (fold_session, SESSION),
    "transfer": (fold_transfer, TRANSFER),
    "process": (fold_process, PROCESS),
    "objective": (fold_objective, OBJECTIVE),
    "log": (fold_log, {"erasures": 0, "keys": [], "retired": []}),
    "verification": (fold_verification, {"claim": None, "interrupted": False}),
}


def state_digest(path, to=2**62):
    with closing(sqlite3.connect(path)) as db:
        events = db.execute(
            "SELECT stream, revision, type, data FROM events WHERE seq <= ? ORDER BY seq", [to]
        ).fetchall()
    free, states, revisions = "evlog.free-form.v1\n", {}, {}
    for stream, revision, type_, text in events:
        if stream.partition("/")[0] not in RESERVED:
            free += f"{stream}\n{type_}\n{text}\n"
            continue
        data, revisions[stream] = json.loads(text), revision
        if (kind := stream.partition("/")[0]) in FOLDS:
            fold, initial = FOLDS[kind]
            states[stream] = fold(states.get(stream, initial), type_, data)
            continue
        state = states.setdefault(stream, {"source": None, "generations": []})
        if type_ == "archive.started.v1":
            state["source"] = data.get("source")
            state["generations"].append({"size": 0, "messages": 0, "parts_at": data.get("parts_at")})
            state["generations"][-1] |= {"partial": False} | SUMMARY
        last = state["generations"][-1]
        if type_ == "archive.measured.v1":
            last["measurement"] = data | {"size": last["size"], "version": last["version"]}
            continue
        if type_ == "archive.compacted.v1":
            last |= {"version": data["version"], "covered": data["covers"], "summarised_at": last["size"]}
            last["cut_offset"] = data.get("offset", 0)
            continue
        last["size"] += data.get("size", 0)
        last["messages"] += data.get("messages", 0)
        last["partial"] = data.get("more", False)
    defaults = {"source": None, "size": 0, "messages": 0, "parts_at": None, "partial": False} | PURSUIT | SUMMARY
    for _, initial in FOLDS.values():
        defaults |= initial
    del defaults["stage"]

    def trimmed(state):
        return {name: value for name, value in state.items() if (name, value) not in defaults.items()}

    lines = ""
    for stream, state in sorted(states.items()):
        if "generations" in state:
            state["generations"] = list(map(trimmed, state["generations"]))
        if state.get("pursuit"):
            state["pursuit"] = trimmed(state["pursuit"])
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


def test_the_verifier_agrees_with_replay_on_objectives(cli):
    shutil.copytree(ROOT / "examples" / "leap", cli.cwd, dirs_exist_ok=True)
    cli("objective", "freeze", "plan.toml")
    cli("verify", "leap", status=1)
    cli("key", "rotate")
    cli("pursue", "leap", "--max-attempts", 1, "--", "true", status=1)
    cli("assess", "leap", "tests", "--failed", "--method", "Read", "--observed", "1900", "--evidence", "leap.py")
    events = cli.json("replay")["events"]
    # Earlier states, so that open claims and pursuits are compared too.
    for seq in range(events // 2, events + 1, 3):
        assert cli.json("replay", "--to", seq)["state_digest"] == state_digest(cli.log, seq)
    assert cli.json("replay")["state_digest"] == state_digest(cli.log)


def test_the_verifier_agrees_with_replay_on_capture(cli):
    projects = Path(cli.env["HOME"], ".claude", "projects")
    projects.mkdir(parents=True)
    transcript = Path(shutil.copy(ROOT / "examples" / "session.jsonl", projects))
    cli("setup", "--apply", "--no-timer")
    subprocess.run(["evlog-hook", "claude"], input=b"{}", env=cli.env, check=True)
    cli("tick")
    cli("context", transcript, "--window", 9000, "--reserve", 0, "--input-tokens", 5)
    cli("archive", "compact", transcript, "--summary", "So far")
    transcript.unlink()
    cli("tick")
    audit = cli.json("replay")
    assert (audit["head"], audit["state_digest"]) == (verify(cli.log), state_digest(cli.log))


def tree_digest(folder):
    """For a folder outside git, with nothing left out."""
    lines = []
    for path in folder.rglob("*"):
        if path.is_symlink():
            description = f"link {hashed(os.readlink(path))}"
        elif path.is_file():
            description = f"{755 if path.stat().st_mode & 0o100 else 644} {hashed('', path.read_bytes())}"
        else:
            continue
        lines.append(os.fsencode(f"{path.relative_to(folder)}\0{description}\n"))
    return sha256(b"evlog.tree.v1\n" + b"".join(sorted(lines))).hexdigest()


def test_a_receipt_is_checked_from_the_page(cli):
    recipe = {"criterion_id": "notes", "statement": "There are notes", "kind": "file", "path": "docs/é.txt"}
    (cli.cwd / "plan.json").write_text(json.dumps({"name": "notes", "goal": "Write notes", "recipes": [recipe]}))
    (cli.cwd / "docs").mkdir()
    (cli.cwd / "docs" / "é.txt").write_text("Notes")
    (cli.cwd / "docs.sh").touch(0o755)
    (cli.cwd / "link").symlink_to("docs.sh")
    cli("objective", "freeze", "plan.json")
    printed = cli.json("verify", "notes")
    envelope = json.loads(cli("receipt", "export", "notes").stdout)
    with closing(sqlite3.connect(cli.log)) as db:
        events = {row[0]: row[1:] for row in db.execute("SELECT type, stream, data, seq, hash FROM events")}
    key = bytes.fromhex(json.loads(events["log.key_added.v1"][1])["public_key"])

    kind, payload, [signature] = envelope["payloadType"], b64decode(envelope["payload"]), envelope["signatures"]
    signed = f"DSSEv1 {len(kind)} {kind} {len(payload)} ".encode() + payload
    Ed25519PublicKey.from_public_bytes(key).verify(b64decode(signature["sig"]), signed)
    assert signature["keyid"] == sha256(key).hexdigest()

    statement = json.loads(payload)
    assert statement["subject"][0]["digest"] == {"sha256": tree_digest(cli.cwd)}
    assert printed.pop("reused") is False
    assert (statement["predicate"]["result"], statement["predicate"]["evlog"]) == ("PASSED", {"format": 1} | printed)
    stream, _, *head = events["verification.claimed.v1"]
    assert head == [printed["log"]["seq"], printed["log"]["hash"]]
    assert stream == "verification/" + hashed(f"evlog.workspace.v1\n{printed['host']}\n{cli.cwd.resolve()}")[:16]
    page = (ROOT / "docs" / "format.md").read_text().partition("## Receipts")[2].partition("\n## ")[0]
    assert [name for name in [*printed, *printed["criteria"][0]] if f"`{name}`" not in page] == []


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
