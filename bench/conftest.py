"""Times evlog and its peers in turns, and prints their ratios beside the targets.

To add a row, write a test that calls `compare` with evlog's work and one `Peer` for each rival.
"""

import os
import platform
import sqlite3
import time
from statistics import median
from unittest import mock

import pytest
from tabulate import tabulate

ROWS = pytest.StashKey[list]()
HEADERS = ["Work", "evlog", "Peer", "Peer's time", "evlog / peer", "Target", "Holds"]


@pytest.fixture(autouse=True)
def scratch_home(tmp_path):
    scratch = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "EVLOG_HOME": str(tmp_path / "evlog")}
    with mock.patch.dict(os.environ, scratch, clear=True):
        yield


@pytest.fixture
def compare(benchmark, request):
    def run(title, work, peers, *, rounds, per=1):
        """Times are shown divided by `per`. A ratio is the median of the ratios within each round."""
        timings = {peer.name: [] for peer in peers}

        def time_peers():
            for peer in peers:
                start = time.perf_counter()
                peer.work()
                timings[peer.name].append(time.perf_counter() - start)

        benchmark.pedantic(work, setup=time_peers, rounds=rounds)
        ours = benchmark.stats.stats.data
        for peer in peers:
            theirs = timings[peer.name]
            ratio = median(mine / other for mine, other in zip(ours, theirs, strict=True))
            times = duration(median(ours) / per), peer.name, duration(median(theirs) / per)
            request.config.stash.setdefault(ROWS, []).append([title, *times, f"{ratio:.2f}", *judge(ratio, peer.limit)])

    return run


def judge(ratio, limit):
    return ("", "") if limit is None else (f"at most {limit:.2f}", "yes" if ratio <= limit else "no")


def duration(seconds):
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{seconds * scale:.3g} {unit}"


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter, config):
    terminalreporter.section("evlog's time as a multiple of each peer's: lower is faster")
    terminalreporter.line(tabulate(config.stash.get(ROWS, []), HEADERS, tablefmt="github", disable_numparse=True))
    versions = f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}"
    terminalreporter.line(f"\n{platform.system()} {platform.machine()}, {os.cpu_count()} cores, {versions}")
