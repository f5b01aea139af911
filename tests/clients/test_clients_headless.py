"""The real clients without a terminal."""

import json

from mock_model import asks_to_run
from real_clients import PACKAGES


def test_the_client_is_the_pinned_version(client, request):
    version = client.run("--version").decode().strip()
    pins = json.loads((PACKAGES.parent / "package.json").read_text())["dependencies"]
    assert [pin for package, pin in pins.items() if client.name in package and pin in version.split()], version
    request.node.user_properties.append(("client", version))


def test_a_resumed_thread_is_imported_whole(client, cli):
    prompts = [asks_to_run("echo ran >> tally"), "And once more, with no tool."]
    thread = client.headless(prompts[0])
    assert client.headless(prompts[1], resume=thread) == thread
    assert client.prompts(thread) == prompts
    assert (cli.cwd / "tally").read_text() == "ran\n"

    [transcript] = client.transcripts()
    cli("import", transcript)
    [archive] = cli.json("archive", "list")
    assert (archive["prompts"], archive["tool_calls"], archive["unanswered_calls"]) == (2, 1, 0)
    assert cli("archive", "export", archive["id"]).stdout == transcript.read_bytes()
