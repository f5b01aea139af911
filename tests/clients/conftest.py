"""Tests of the real clients. They are collected only inside isolated.sh, which `make test-clients` uses."""

import socket

import pytest
from live_agent import LiveAgent
from mock_model import MockModel
from real_clients import NODE, Claude, Codex

collect_ignore_glob = [] if NODE else ["test_*.py"]


@pytest.fixture(autouse=True)
def loopback_only():
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "real clients run only by make test-clients"


@pytest.fixture
def model():
    with MockModel() as server:
        yield server
        server.shutdown()


@pytest.fixture(params=[Codex, Claude], ids=lambda kind: kind.name)
def client(request, cli, model):
    """Configured, but not running."""
    return request.param(cli, model)


@pytest.fixture
def agent(client):
    """Not started yet, so that a test can change the client's settings first."""
    live = LiveAgent(client)
    yield live
    live.close()


def pytest_terminal_summary(terminalreporter):
    reports = terminalreporter.getreports("passed")
    for version in sorted({value for report in reports for key, value in report.user_properties if key == "client"}):
        terminalreporter.write_line(f"Tested with {version}")
