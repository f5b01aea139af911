import os
from unittest import mock

import pytest
from hypothesis import HealthCheck, settings

import evlog
from support import Cli

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def cli(tmp_path):
    """The command line. The test's own process gets the same cleared environment."""
    scratch = Cli(tmp_path / "user")
    kept = {name: value for name, value in os.environ.items() if name.startswith("PYTEST_")}
    with mock.patch.dict(os.environ, scratch.env | kept, clear=True):
        yield scratch


@pytest.fixture
def log(cli):
    """A handle on the log that `cli` uses."""
    with evlog.open(cli.log) as handle:
        yield handle
