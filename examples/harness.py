"""An agent loop that survives a kill and runs no tool twice. In a copy of examples/leap:

python ../harness.py --crash   # dies after its first tool ran, before the result is saved
python ../harness.py           # resumes, finishes and verifies
"""

import json
import os
import signal
import sys
from typing import Any

import evlog

Message = dict[str, Any]
CHAT = "leap-chat"
SCRIPT = [
    "echo 'Fix century years' | tee -a CHANGES",  # A second run would leave a second line.
    "echo 'from calendar import isleap as is_leap' > leap.py",
]


def model(history: list[Message]) -> Message:
    """Call your model here. This one follows a script."""
    turn = sum(message["role"] == "assistant" for message in history)
    if turn == len(SCRIPT):
        return {"role": "assistant", "content": "Fixed."}
    function = {"name": "shell", "arguments": json.dumps({"command": SCRIPT[turn]})}
    return {"role": "assistant", "tool_calls": [{"id": f"call-{turn}", "type": "function", "function": function}]}


def run_tool(log: evlog.Log, call: Message) -> Message:
    """A key that has run gives its stored outcome. One whose outcome is not known raises `evlog.Unknown`."""
    command = json.loads(call["function"]["arguments"])["command"]
    run = log.run(["sh", "-c", command], key=f"{CHAT}/{call['id']}", timeout=60)
    output = b"".join(data for _, data in log.output(run.id)).decode(errors="replace")
    return {"role": "tool", "tool_call_id": call["id"], "content": f"{output}[{run.summary}]"}


def saved_history(log: evlog.Log) -> list[Message]:
    if not log.revision(f"archive/{CHAT}"):
        return [{"role": "user", "content": "is_leap(1900) should be False."}]
    history: list[Message] = json.loads(b"".join(log.archive(CHAT).export()))
    return history


def main() -> int:
    with evlog.open() as log:
        log.recover()
        log.freeze("plan.toml")
        history = saved_history(log)
        while history[-1]["role"] != "assistant" or "tool_calls" in history[-1]:
            if calls := history[-1].get("tool_calls"):
                history += [run_tool(log, call) for call in calls]
                if "--crash" in sys.argv:
                    os.kill(os.getpid(), signal.SIGKILL)
            else:
                history.append(model(history))
            # `all` saves a call before it runs. Asked again, a model would give it another id, and so another key.
            log.capture(CHAT, history, all=True)
        result = log.verify("leap").result
    print(f"{len(history)} messages, and the checks {result}")
    return 0 if result == "passed" else 1


if __name__ == "__main__":
    sys.exit(main())
