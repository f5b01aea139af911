"""The same commands on a small log and on a large one."""

import shutil
import subprocess
import time
from contextlib import suppress

import psutil
import pytest
from executables import BIN, on_log
from figures import megabytes
from peers import Peer
from workloads import stretch


@pytest.fixture(scope="module")
def small_and_large(mix, tmp_path_factory):
    folder = tmp_path_factory.mktemp("scale")
    logs = [on_log(stretch(mix, folder / f"{events}.db", events)) for events in (10_000, 1_000_000)]
    for log in logs:
        log["evlog ps"]()  # The index follows a log as it grows, and this one grew all at once.
    yield logs
    shutil.rmtree(folder)


@pytest.mark.parametrize("command", ["evlog append", "evlog-hook", "evlog ps", "evlog recover"])
def test_everyday_commands(compare, small_and_large, command):
    small, large = (log[command] for log in small_and_large)
    compare(f"`{command}` at 1,000,000 events", large, [Peer("at 10,000", small, 1.3)], rounds=20)


def peak_memory(*argv):
    """Of a process and its children together."""
    process, peak = psutil.Popen(argv, stdout=subprocess.DEVNULL), 0
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(member.memory_info().rss for member in [process, *process.children()]))
        time.sleep(0.02)
    assert process.returncode == 0
    return peak


def test_replay(compare, show, mix, tmp_path):
    small, large = (stretch(mix, tmp_path / f"{events}.db", events) for events in (200_000, 2_000_000))
    peer = Peer("of 200,000", on_log(small)["evlog replay"], 11)
    compare("`evlog replay` of 2,000,000 events", on_log(large)["evlog replay"], [peer], rounds=3)
    peak = peak_memory(BIN / "evlog", "replay", "--log", large)
    show("Its peak memory", megabytes(peak), "the limit", "200 MB", peak / 200e6, 1)
    shutil.rmtree(tmp_path)
