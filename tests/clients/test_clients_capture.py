"""What reaches the log from the real clients after `evlog setup --apply`."""

import json
from contextlib import suppress

import psutil
import pytest
from mock_model import asks_to_run

from evlog.projections.transcripts.repair import LABEL
from support import wait_for


@pytest.fixture
def recorded(client, cli):
    cli("setup", "--apply", "--no-timer", status=None)  # Codex's hooks still wait for the user's review.
    client.trust_hooks()
    assert "evlog-hook" in client.hook_settings.read_text()
    yield client
    assert cli.json("replay")["verdict"] == "intact"


def kill_during_a_call(client):
    """The tool has a session of its own, and Codex a wrapper, so each process is killed by itself."""
    with client.start(*client.headless_arguments(asks_to_run("touch started; sleep 100"))) as process:
        try:
            wait_for(lambda: (client.cli.cwd / "started").exists() and any(map(client.is_call, client.records())))
        finally:
            family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
            for member in family:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
    psutil.wait_procs(family, timeout=30)


def test_hooks_alone_archive_a_session_byte_for_byte(recorded, cli):
    recorded.headless(asks_to_run("echo héllo"))

    [transcript], [archive] = recorded.transcripts(), cli.json("archive", "list")
    assert (archive["prompts"], archive["tool_calls"], archive["unanswered_calls"]) == (1, 1, 0)
    assert cli("archive", "export", archive["id"]).stdout == transcript.read_bytes()


def test_a_killed_session_is_archived_by_a_tick_and_its_repair_resumes(recorded, cli, model):
    kill_during_a_call(recorded)
    cli("tick")

    [transcript], [archive] = recorded.transcripts(), cli.json("archive", "list")
    broken = transcript.read_bytes()
    assert archive["unanswered_calls"] == 1
    assert cli("archive", "export", archive["id"]).stdout == broken

    repaired = cli("archive", "export", archive["id"], "--resumable")
    assert b"closed the unanswered call" in repaired.stderr
    transcript.write_bytes(repaired.stdout)
    model.requests.clear()
    thread = transcript.stem[-36:]
    assert recorded.headless("Carry on.", resume=thread) == thread
    [request] = [sent for sent in map(json.dumps, model.requests) if "sleep 100" in sent and "Carry on." in sent]
    assert request.count(LABEL) == 1
    assert cli("archive", "export", archive["id"], "--generation", 1).stdout == broken


def test_remove_restores_the_settings(client, cli):
    def settings():
        return {path.name: path.read_bytes() for path in client.config.iterdir() if path.is_file()}

    before = settings()
    cli("setup", "--apply", "--no-timer", status=None)
    assert "evlog-hook" in client.hook_settings.read_text()
    cli("setup", "--remove", "--apply", "--no-timer")
    assert settings() == before

    events = cli("events", "--json").stdout
    client.headless("Nobody is listening.")
    assert cli("events", "--json").stdout == events
