"""Capturing a conversation as it grows, and importing transcripts."""

import asyncio
import itertools
import shutil
from contextlib import closing

import orjson
import workloads
import zstandard
from agents import SQLiteSession
from blake3 import blake3
from figures import megabytes
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.checkpoint.sqlite import SqliteSaver
from peers import Peer, assert_durable

import evlog


def test_capture(compare, show, tmp_path):
    messages, sizes, numbers = workloads.conversation(1000), {}, itertools.count()

    def ours(path):
        with evlog.open(path) as log:
            for count in range(1, len(messages) + 1):
                assert log.capture("chat", messages[:count], all=True).added == 1

    async def add_each(session):
        for message in messages:
            await session.add_items([message])

    def sdk(path):
        with closing(SQLiteSession("chat", path)) as session:
            assert_durable(session._get_connection())
            asyncio.run(add_each(session))

    def langgraph(path):
        with SqliteSaver.from_conn_string(str(path)) as saver:
            saver.setup()
            assert_durable(saver.conn)
            config = {"configurable": {"thread_id": "chat", "checkpoint_ns": ""}}
            for count in range(1, len(messages) + 1):
                checkpoint = empty_checkpoint() | {"channel_values": {"messages": messages[:count]}}
                config = saver.put(config, checkpoint, {}, {})

    def on_a_new_file(work):
        def run():
            work(path := tmp_path / f"{next(numbers)}.db")
            sizes[work] = path.stat().st_size

        return run

    peers = [Peer("Agents SDK SQLiteSession", on_a_new_file(sdk), 1), Peer("LangGraph", on_a_new_file(langgraph))]
    compare("Capture after each of 1000 messages", on_a_new_file(ours), peers, rounds=7, per=len(messages))
    for peer, work, limit in zip(peers, (sdk, langgraph), (2, None), strict=True):
        show("Its file", megabytes(sizes[ours]), peer.name, megabytes(sizes[work]), sizes[ours] / sizes[work], limit)
    shutil.rmtree(tmp_path)


def test_import(compare, show, tmp_path):
    folder, numbers = tmp_path / "transcripts", itertools.count()
    workloads.write_transcripts(folder, 500_000_000)

    def ours():
        with evlog.open(tmp_path / f"{next(numbers)}.db") as log:
            assert {result.status for result in log.import_paths(folder)} == {"new"}

    def bare():
        for file in folder.iterdir():
            content = file.read_bytes()
            blake3(content).digest()
            zstandard.compress(content, 3)
            for line in content.split(b"\n")[:-1]:
                orjson.loads(line)

    compare("Import of 500 MB", ours, [Peer("read, BLAKE3, zstd, orjson", bare, 2.5)], rounds=3)
    stored, given = (tmp_path / "0.db").stat().st_size, sum(file.stat().st_size for file in folder.iterdir())
    show("Its log", megabytes(stored), "the transcripts", megabytes(given), stored / given, 0.3)
    shutil.rmtree(tmp_path)
