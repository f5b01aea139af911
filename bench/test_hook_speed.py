"""What an agent waits for at each tool call. An editable install slows both sides, so use a regular one."""

import json
import subprocess
import sys
from pathlib import Path

from peers import Peer

import evlog

CALL = {"session_id": "s1", "hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": "ls"}}


def test_hook(compare, tmp_path):
    path, rounds = tmp_path / "log.db", 60
    evlog.open(path).close()
    argv = [Path(sys.executable).with_name("evlog-hook"), "claude", "--installed", path]
    bare = Peer("starting Python", lambda: subprocess.run([sys.executable, "-c", "pass"], check=True), 2.5)
    compare("One hook call", lambda: subprocess.run(argv, input=json.dumps(CALL).encode()), [bare], rounds=rounds)
    with evlog.open(path) as log:
        assert log.tick().spooled == 0
        assert len(list(log.read("hook/claude:s1"))) == rounds
