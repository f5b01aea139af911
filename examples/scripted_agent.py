#!/usr/bin/env python3
"""A terminal agent with no model, for trying `evlog send`. Link or copy it under the name `claude` or `codex`.

It draws that client's input box, writes its transcript and status files, and has its hazards: a leading ! or /
is a command, a trailing @word or backslash swallows Enter, and Enter in a dialog approves. It runs nothing.

    Ctrl-B  become busy, or stop being so     Ctrl-O  open a dialog, or decline it
    Ctrl-U  empty the input box               Ctrl-P  open a dialog when the next paste arrives
    /clear  begin a new thread                Ctrl-D  exit
    /resume THREAD  go on in that thread

Every byte that it receives is appended to `keys-PID` in the client's folder.
"""

import codecs
import fcntl
import json
import os
import re
import select
import sys
import termios
import time
import tty
import unicodedata
import uuid
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path

PASTE_START, PASTE_END = "\x1b[200~", "\x1b[201~"


def append(path, record):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.write(json.dumps({"timestamp": datetime.now(UTC).isoformat(), **record}) + "\n")


def replace_file(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_suffix(".tmp").write_text(text)
    path.with_suffix(".tmp").replace(path)


class Claude:
    sign, hint, footer = "\u276f\xa0", "", "accept edits on (shift+tab to cycle)"

    def __init__(self):
        self.folder = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")

    def begin(self, thread):
        self.thread = thread
        self.transcript = self.folder / "projects" / re.sub(r"\W", "-", os.getcwd()) / f"{thread}.jsonl"

    def publish(self, status):
        facts = {"pid": os.getpid(), "sessionId": self.thread, "status": status}
        waiting = {"waitingFor": "permission prompt"} if status == "waiting" else {}
        replace_file(self.folder / "sessions" / f"{os.getpid()}.json", json.dumps(facts | waiting))

    def pasted(self, text):
        """What goes into the prompt, and what the box shows for it."""
        text = unicodedata.normalize("NFC", text).replace("\t", "    ").replace("\u200b", "")
        if len(text) <= 800 and text.count("\n") < 3:
            return text, text
        lines = text.count("\n")
        return f'<pasted_content id="1">\n{text}\n</pasted_content id="1">', f"[Pasted text #1 +{lines} lines]"

    def _write(self, kind, **fields):
        common = {"type": kind, "sessionId": self.thread, "uuid": str(uuid.uuid4()), "cwd": os.getcwd()}
        append(self.transcript, common | fields)

    def hold(self, prompt):
        self._write("queue-operation", operation="enqueue", content=prompt)

    def take(self, prompt, was_held):
        if was_held:
            self._write("attachment", attachment={"type": "queued_command", "commandMode": "prompt", "prompt": prompt})
        else:
            self._write("user", promptSource="typed", message={"role": "user", "content": prompt})

    def answer(self, text):
        content = [{"type": "text", "text": text}]
        self._write("assistant", message={"role": "assistant", "model": "scripted", "content": content})
        self._write("system", subtype="turn_duration")

    def queued(self):
        return []


class Codex:
    sign, hint, footer = "\u203a ", "Ask Codex to do anything", "scripted default"

    def __init__(self):
        self.folder = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")

    def begin(self, thread):
        """The locks of earlier threads stay open, and the transcript comes only with the first prompt."""
        self.thread = thread
        (self.folder / "thread-writer-locks").mkdir(parents=True, exist_ok=True)
        lock = os.open(self.folder / "thread-writer-locks" / f"{thread}.lock", os.O_RDWR | os.O_CREAT)
        fcntl.flock(lock, fcntl.LOCK_SH)
        name = time.strftime(f"sessions/%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S-{thread}.jsonl")
        self.transcript = self.folder / name

    def publish(self, status):
        """Codex has no status file."""

    def pasted(self, text):
        return text, text if len(text) <= 1000 else f"[Pasted Content {len(text)} chars]"

    def _write(self, kind, **payload):
        append(self.transcript, {"type": kind, "payload": payload})

    def hold(self, prompt):
        """Codex writes nothing until it takes the prompt."""

    def take(self, prompt, was_held):
        if not self.transcript.exists():
            self._write("session_meta", id=self.thread, cwd=os.getcwd())
        self._write("event_msg", type="task_started", turn_id=str(uuid.uuid4()))
        self._write("response_item", type="message", role="user", content=[{"type": "input_text", "text": prompt}])
        item = {"type": "UserMessage", "content": [{"type": "text", "text": prompt}]}
        self._write("event_msg", type="item_completed", item=item)

    def answer(self, text):
        self._write("response_item", type="message", role="assistant", content=[{"type": "output_text", "text": text}])
        self._write("event_msg", type="task_complete")

    def queued(self):
        for path in sorted((self.folder / "queue" / self.thread).glob("*.txt")):
            yield path.read_text()
            path.unlink()

    def enqueue(self, options):
        """`codex queue`."""
        if "--thread" not in options or "--message" not in options:
            print("Usage: codex queue --thread <THREAD> --message <TEXT>")
        elif not any(self.folder.glob(f"sessions/*/*/*/*-{options['--thread']}.jsonl")):
            sys.exit(f"Error: no rollout found for thread id {options['--thread']}")
        else:
            replace_file(self.folder / "queue" / options["--thread"] / f"{time.time_ns()}.txt", options["--message"])


class Agent:
    def __init__(self, client):
        self.client = client
        self.draft = self.shown = self.unread = ""
        self.busy = self.dialog = self.dialog_on_paste = False
        self.held, self.history = [], []

    def feed(self, text):
        self.unread += text
        while self.unread and not PASTE_START.startswith(self.unread):
            if self.unread.startswith(PASTE_START):
                pasted, ended, rest = self.unread.removeprefix(PASTE_START).partition(PASTE_END)
                if not ended:
                    return
                self.unread = rest
                self.paste(pasted)
            else:
                key, self.unread = self.unread[0], self.unread[1:]
                self.press(key)

    def paste(self, text):
        self.dialog, self.dialog_on_paste = self.dialog or self.dialog_on_paste, False
        if not self.dialog:
            self.insert(*self.client.pasted(text))

    def insert(self, text, shown):
        self.draft, self.shown = self.draft + text, self.shown + shown

    def press(self, key):
        match key:
            case "\x02":
                self.busy = not self.busy
                while self.held and not self.busy:
                    self.submit(self.held.pop(0), was_held=True)
            case "\x04":
                sys.exit()
            case "\x0f":
                self.dialog = not self.dialog
            case "\x10":
                self.dialog_on_paste = True
            case "\x15":
                self.draft = self.shown = ""
            case "\r" if self.dialog:
                self.dialog = False
                self.history.append("The command was approved.")
            case "\r":
                self.enter()
            case _ if key.isprintable() and not self.dialog:
                self.insert(key, key)

    def enter(self):
        if re.search(r"(\\|[@$]\w+)\Z", self.draft):
            self.insert("\n", "\n")
            return
        prompt, self.draft, self.shown = self.draft.strip(), "", ""
        if prompt in ("/clear", "/new"):
            self.history.clear()
            self.client.begin(str(uuid.uuid4()))
        elif prompt.startswith("/resume "):
            self.client.begin(prompt.split()[1])
        elif prompt.startswith(("!", "/")):
            self.history.append(f"That was a command: {prompt}")
        elif prompt:
            self.submit(prompt)

    def submit(self, prompt, was_held=False):
        if self.busy:
            self.client.hold(prompt)
            self.held.append(prompt)
            return
        gist = " ".join(re.sub(r"\[evlog:\w+\]|\[end\]|</?pasted_content[^>]*>", "", prompt).split())[:60]
        self.client.take(prompt, was_held)
        self.client.answer(f"You said: {gist}")
        self.history += [f"> {gist}", f"You said: {gist}"]

    def draw(self):
        self.client.publish("waiting" if self.dialog else "busy" if self.busy else "idle")
        columns, height = os.get_terminal_size()
        rule, width = "─" * columns, (columns - 4) // (1 if self.shown.isascii() else 2)
        if self.dialog:
            rows = [rule, " Do you want to proceed?", f" {self.client.sign}1. Yes", "   2. No", "", " esc to cancel"]
            up, column = 3, 1
        else:
            lines = self.shown.expandtabs(4).split("\n")
            box = [line[at : at + width] for line in lines for at in range(0, len(line) or 1, width)][-(height // 2) :]
            first = self.client.sign + (box[0] if self.shown else f"\x1b[2m{self.client.hint}\x1b[0m")
            footer = self.client.footer + " · esc to interrupt" * self.busy
            rows = [rule, first, *(f"  {row}" for row in box[1:]), rule, f"  {footer}"]
            up, column = 2, 2 + len(box[-1])
        rows = [*(line[: columns // 2] for line in self.history), *rows][-height:]
        frame = f"\x1b[2J\x1b[{height - len(rows) + 1};1H" + "\r\n".join(rows) + f"\x1b[{height - up};{column + 1}H"
        sys.stdout.buffer.write(frame.encode())
        sys.stdout.buffer.flush()

    def run(self):
        decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        self.draw()
        with (self.client.folder / f"keys-{os.getpid()}").open("ab", buffering=0) as keys:
            while True:
                has_input = select.select([0], [], [], 0.05)[0]
                for prompt in self.client.queued():
                    self.submit(prompt)
                    self.draw()
                if has_input:
                    if not (received := os.read(0, 1 << 16)):
                        return
                    self.feed(decode(received))
                    self.draw()
                    keys.write(received)


def main():
    name, *arguments = sys.argv
    if not (kind := {"claude": Claude, "codex": Codex}.get(Path(name).name)):
        sys.exit(__doc__)
    client, options = kind(), dict(pairwise(arguments))
    if kind is Codex and arguments[:1] == ["queue"]:
        client.enqueue(options)
        return
    if not (os.isatty(0) and os.isatty(1)):
        sys.exit("This agent needs a terminal. Start it in tmux: evlog session start NAME --client claude")
    client.begin(options.get("--resume") or options.get("resume") or str(uuid.uuid4()))
    cooked = termios.tcgetattr(0)
    tty.setraw(0)
    print("\x1b[?1049h\x1b[?2004h", end="", flush=True)
    try:
        Agent(client).run()
    finally:
        print("\x1b[?2004l\x1b[?1049l", end="", flush=True)
        termios.tcsetattr(0, termios.TCSANOW, cooked)


if __name__ == "__main__":
    main()
