"""Appending and pushing, with evlog and its peers on one private server that flushes every commit."""

import itertools
from contextlib import closing

import psycopg
import pytest
from eventsourcing.postgres import PostgresApplicationRecorder, PostgresDatastore
from peers import Evlog, Peer, Recorder
from postgres_server import PostgresServer

COLUMN_TYPES = ["int4", "int8", "text", "int8", "text", "text", "int8", "text", "text", "text", "text"]


@pytest.fixture
def server():
    with PostgresServer() as server:
        assert server.sql("SELECT current_setting('fsync'), current_setting('synchronous_commit')") == [("on", "on")]
        yield server


class PostgresRecorder(Recorder):
    def __init__(self, server):
        datastore = PostgresDatastore("postgres", str(server.folder), 5432, "postgres", "")
        super().__init__(datastore, PostgresApplicationRecorder(datastore))


def test_append(compare, server):
    def fifty(store):
        for _ in range(50):
            store.append("meter/0")

    with closing(Evlog(f"{server.url()}#bench")) as ours, closing(PostgresRecorder(server)) as recorder:
        peer = Peer("eventsourcing", lambda: fifty(recorder), 1)
        compare("One append to PostgreSQL", lambda: fifty(ours), [peer], rounds=60, per=50)
        assert ours.replay() == recorder.replay() == 3000


def test_push(compare, server, tmp_path):
    events, rounds = 20_000, 9
    names, numbers = itertools.count(), itertools.count()
    with closing(Evlog(tmp_path / "log.db")) as local, psycopg.connect(server.url(), autocommit=True) as connection:

        def push():
            assert local.writer.push(f"{server.url()}#log-{next(names)}").events == events

        def copy():
            log = next(numbers)
            with connection.cursor().copy("COPY bare FROM STDIN (FORMAT BINARY)") as stream:
                stream.set_types(COLUMN_TYPES)
                for row in rows:
                    stream.write_row((log, *row))

        for _ in range(events // 1000):
            local.batch("meter/0", 1000)
        push()
        rows = [row[1:] for row in connection.execute("SELECT * FROM evlog.all_events ORDER BY seq")]
        connection.execute("CREATE TABLE bare (LIKE evlog.all_events INCLUDING INDEXES)")
        copy()
        compare("A push of 20,000 events", push, [Peer("bare COPY", copy, 2)], rounds=rounds)
    assert server.sql("SELECT count(*) FROM bare") == [(events * (rounds + 1),)]
