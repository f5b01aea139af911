"""Appending, replaying and loading. A missed target shows in the table and does not fail the run."""

from contextlib import closing
from functools import partial

import pytest
from peers import Bare, Evlog, Peer, SqliteRecorder


@pytest.fixture
def stores(tmp_path):
    with (
        closing(Evlog(tmp_path / "evlog.db")) as ours,
        closing(SqliteRecorder(tmp_path / "recorder.db")) as recorder,
        closing(Bare(tmp_path / "bare.db")) as bare,
    ):
        yield ours, recorder, bare


@pytest.fixture
def race(stores, compare):
    def run(title, work, *, recorder_limit, bare_limit=None, **options):
        ours, recorder, bare = (partial(work, store) for store in stores)
        peers = [Peer("eventsourcing", recorder, recorder_limit), Peer("bare sqlite3", bare, bare_limit)]
        compare(title, ours, peers, **options)

    return run


def fill(stores, streams, thousands):
    for store in stores:
        for batch in range(thousands):
            store.batch(f"meter/{batch % streams}", 1000)


def test_append(race):
    def work(store):
        for _ in range(50):
            store.append("meter/0")

    race("One append with revision check", work, recorder_limit=1 / 1.2, bare_limit=1.5, rounds=60, per=50)


def test_batch(race):
    race("A batch of 1000", lambda store: store.batch("meter/0", 1000), recorder_limit=1 / 1.1, rounds=60)


def test_replay(race, stores):
    def work(store):
        assert store.replay() == 200_000

    fill(stores, streams=200, thousands=200)
    race("Replay of 200,000 events", work, recorder_limit=1 / 1.5, rounds=5)


def test_load(race, stores):
    def work(store):
        assert store.load("meter/0") == 10_000

    fill(stores, streams=1, thousands=10)
    race("Load a 10,000-event stream", work, recorder_limit=1 / 2, rounds=30)
