"""Names, and who owns a pane and a thread."""

import json
import shlex

import pytest
from crashing import Crasher
from terminals import each_client

import evlog
from evlog.commands import sessions
from support import BIN, wait_for


@each_client
def test_start_show_list_and_detach(terminals, cli, log, client):
    with Crasher(cli) as crasher:

        def run(*arguments, status=0):
            outcome = crasher.run(*arguments)
            assert outcome.status == status, outcome
            return (outcome.stdout + outcome.stderr).decode()

        start = ["session", "start", "builder", "--client", client, "--tmux-socket", terminals.socket]
        started = json.loads(run(*start, "--json"))
        assert (started["status"], started["client"], started["cwd"]) == ("bound", client, str(cli.cwd))
        assert "session.owned" in run(*start, status=3)
        sent = log.send("build", "hello")
        log.note("builder", "half way", token=started["token"])
        shown = json.loads(run("session", "show", "builder", "--json"))
        assert (shown["thread"], shown["archive"]["prompts"]) == (started["thread"], 1)
        assert [found["id"] for found in shown["transfers"]] == [sent.id]
        assert "half way" in run("session", "show", "builder")
        assert sent.id in run("transfer", "list")
        assert "detached" in run("session", "detach", "builder")
        assert "detached" in run("session", "list")
        assert "session.not_bound" in run("send", "builder", "more", status=3)
        # The agent still runs, and the refusal's own command binds it again.
        hint = json.loads(crasher.run(*start, "--json").stdout)["error"]["hint"]
        run(*shlex.split(hint.partition("evlog ")[2]))
    assert [(found.status, found.pid) for found in log.sessions()] == [("bound", started["pid"])]
    assert log.session("builder").archive.id == shown["archive"]["id"]


@each_client
def test_clear_moves_ownership_and_the_name_keeps_working(terminals, log, client):
    agent = terminals.agent(client)
    first = log.send("builder", "one")
    assert log.sessions()[0].stream == agent.session.stream
    agent.press("/clear", "Enter")
    second = log.send("builder", "two")
    [moved] = log.sessions()
    assert first.thread != second.thread == moved.thread
    assert (moved.status, moved.generation) == ("bound", 2)
    assert list(log.read(agent.session.stream))[-1].type == "session.detached.v1"
    assert log.send("builder", "three").thread == moved.thread
    assert log.session("builder").archive.prompts == 2
    assert terminals.attach("old", terminals.launch(client, "--resume", first.thread)).session.thread == first.thread


def test_a_pane_a_thread_and_a_name_have_one_owner(terminals, log):
    agent = terminals.agent()
    twin, other = terminals.launch("claude", "--resume", agent.session.thread), terminals.launch("claude")
    assert terminals.attach("builder", agent.pane).session == agent.session
    for name, pane in [("rival", agent.pane), ("rival", twin), ("builder", other)]:
        with pytest.raises(evlog.Refused, match="The session builder"):
            terminals.attach(name, pane)
    terminals.attach("rival", twin, replace=True)
    assert {found.name: found.status for found in log.sessions()} == {"builder": "detached", "rival": "bound"}


def test_resuming_another_sessions_thread_never_makes_two_owners(terminals, log):
    owner, intruder, heir = (terminals.agent(name=name) for name in ("owner", "intruder", "heir"))

    def after_resuming(agent):
        agent.press(f"/resume {owner.session.thread}", "Enter")
        assert log.send(agent.session.name, "hello").thread == owner.session.thread
        return {found.name: found.status for found in log.sessions()}

    assert after_resuming(intruder) == {"owner": "bound", "intruder": "quarantined", "heir": "bound"}
    terminals.tmux("send-keys", "-t", owner.pane, "C-d")
    wait_for(lambda: log.session("owner").session.agent == "gone")
    assert after_resuming(heir) == {"owner": "detached", "intruder": "quarantined", "heir": "bound"}


@pytest.mark.parametrize("pane", ["", "%99", "nowhere:1"])
def test_a_pane_must_be_named_and_exist(terminals, pane):
    terminals.launch("claude")  # tmux would take an empty target, such as an unset $TMUX_PANE, for this one.
    with pytest.raises(evlog.BadInput):
        terminals.attach("builder", pane)


def test_a_long_history_does_not_make_a_prefix_unique(terminals, log, monkeypatch):
    terminals.agent(name="builder")
    terminals.agent(name="butler")
    monkeypatch.setattr(sessions, "_PREFIX_SCAN", 3)
    assert log.send("builder", "one").delivered
    assert log.send("builder", "two").delivered
    with pytest.raises(evlog.BadInput):
        log.send("bu", "for whom?")


def test_only_the_owner_may_note(terminals, cli, log):
    owner = terminals.agent()
    for token in (None, "", "0" * 24):
        with pytest.raises(evlog.Refused, match="Only the owner") as caught:
            log.note("builder", "not mine", token=token)
    log.note("builder", "by token", token=owner.session.token)

    # An agent whose tool runs the refusal's command, between two notes.
    claim = caught.value.hint[caught.value.hint.index("evlog session") :]
    tool = f"evlog session note builder early; {claim} && evlog session note builder 'from within'; touch done"
    program = terminals.folder / "tool" / "codex"
    program.parent.mkdir()
    program.write_text(f"import subprocess\nsubprocess.run({tool!r}, shell=True)\ninput()")
    pane = terminals.pane(BIN / "python", program)
    wait_for((cli.cwd / "done").exists)
    detail = log.session("builder")
    assert (detail.session.pane, [note.text for note in detail.notes]) == (pane, ["by token", "from within"])
    with pytest.raises(evlog.Refused):
        log.note("builder", "stale", token=owner.session.token)
