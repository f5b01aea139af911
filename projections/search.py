"""Full-text search over conversations and process output, in the disposable index."""

import re
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial
from itertools import chain, groupby, islice

import msgspec

from ..eventstore.errors import BadInput
from ..eventstore.store import Store, as_stored
from . import runs
from .archives import Stored
from .index import Index
from .transcripts.view import Entry, Header

Passage = tuple[int, str, str | None, str | None, str]
"""Its step's position, its kind, tool and time, and its text."""

_SEARCHED = ("prompt", "answer", "call", "result", "compaction")
_PER_TURN = 25
_PER_STATEMENT = 160  # FTS5 writes a segment after each statement. An old SQLite takes 999 values at most.
_PASSAGE = re.compile(r"(?s).{1,8000}(?:\s|\Z)|.{1,8000}")  # A snippet costs as much as its passage is long.
# These scripts have no spaces, so each character is made a word, and a query a phrase of them.
_UNSPACED = re.compile("([\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0002ffff])")
_GAP, _OPEN, _CLOSE = "\u200b", "\x02", "\x03"
_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_UNSTORABLE = re.compile(r"[\x00\x02\x03\ud800-\udfff]")
_STALE = """
SELECT stream, streams.revision, first_at FROM streams LEFT JOIN searched USING (stream)
WHERE kind IN ('archive', 'process') AND searched.revision IS NOT streams.revision ORDER BY first_seq
"""
# Client and project are settled first, so that a common word does not read every passage to reject it.
_QUERY = """
SELECT stream, position, kind, tool, at, client, project, snippet(passages_fts, 0, :open, :close, '...', 24)
FROM passages_fts CROSS JOIN passages ON passages.rowid = passages_fts.rowid CROSS JOIN searched USING (stream)
WHERE passages_fts MATCH :query AND (coalesce(:client, :project) IS NULL OR +passages_fts.rowid IN (
    SELECT wanted.rowid FROM searched AS owner CROSS JOIN passages AS wanted USING (stream)
    WHERE (:client IS NULL OR owner.client = lower(:client))
      AND (:project IS NULL OR instr(lower(owner.project), lower(:project)))))
  AND (:tool IS NULL OR lower(tool) = lower(:tool))
  AND at >= :since AND at <= :until
ORDER BY passages_fts.rowid DESC LIMIT :limit
"""


class Hit(msgspec.Struct, frozen=True, kw_only=True):
    archive: str | None
    run: str | None
    position: int
    """The step's place in its conversation, for `archive show --at`."""
    kind: str
    tool: str | None
    at: str
    client: str | None
    project: str | None
    snippet: str
    highlights: list[tuple[int, int]]
    """Where in the snippet the matches start and end."""


def utc(at: str | datetime | None) -> str | None:
    """In the log's spelling, or None for what is no time."""
    with suppress(ValueError, OverflowError, TypeError):
        moment = at if isinstance(at, datetime) else datetime.fromisoformat(at or "")
        return as_stored(moment)
    return None


def _spaced(text: str) -> str:
    plain = _UNSTORABLE.sub(" ", _COLOURS.sub("", text))
    return plain if plain.isascii() else _UNSPACED.sub(f"{_GAP}\\1{_GAP}", plain)


def _as_query(text: str) -> str:
    """Every word is a quoted phrase, so nothing that is typed is syntax, apart from a star at a word's end."""
    words = [word for word in text.split()[:100] if any(map(str.isalnum, word))]
    return " ".join('"' + _spaced(word).replace('"', '""') + '"' + "*" * word.endswith("*") for word in words)


def search(
    index: Index, text: str, filters: dict[str, object], progress: Callable[[int, int], None] | None
) -> list[Hit]:
    """What was indexed last comes first: ranking every match of a common word would take seconds."""
    if not (query := _as_query(text)):
        return []
    # A value that SQLite refuses would be taken for damage, and cost the whole index.
    filters = {name: _UNSTORABLE.sub(" ", it) if isinstance(it, str) else it for name, it in filters.items()}
    stale = index.use(_stale)
    for done in range(0, len(stale), _PER_TURN):
        if progress:
            progress(done, len(stale))
        index.use(partial(_catch_up, index.store, stale[done : done + _PER_TURN]))

    def ask(connection: sqlite3.Connection) -> list[Hit]:
        _catch_up(index.store, _stale(connection), connection)
        return [
            _hit(*row)
            for row in connection.execute(_QUERY, {"query": query, "open": _OPEN, "close": _CLOSE, **filters})
        ]

    return index.use(ask)


def _prepare(connection: sqlite3.Connection) -> None:
    if connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'searched'").fetchone():
        return
    from sqlite_utils import Database

    connection.commit()
    database = Database(connection, execute_plugins=False)
    columns = {"stream": str, "position": int, "kind": str, "tool": str, "at": str, "text": str}
    passages = database.table("passages").create(columns, replace=True)
    passages.create_index(["stream"])
    passages.enable_fts(["text"], create_triggers=True, tokenize="unicode61", replace=True)
    database.table("searched").create({"stream": str, "revision": int, "client": str, "project": str}, pk="stream")


def _stale(connection: sqlite3.Connection) -> list[tuple[str, int, str]]:
    _prepare(connection)
    return connection.execute(_STALE).fetchall()


def _catch_up(store: Store, stale: list[tuple[str, int, str]], connection: sqlite3.Connection) -> None:
    _prepare(connection)
    for stream, revision, first_at in stale:
        connection.execute("DELETE FROM passages WHERE stream = ?", (stream,))
        header = Header("run")
        passages = (
            _of_archive(store, stream, header) if stream.startswith("archive/") else _of_run(store, stream, header)
        )
        rows = (
            (stream, position, kind, tool, utc(at) or first_at, piece)
            for position, kind, tool, at, text in passages
            for piece in _PASSAGE.findall(_spaced(text))
        )
        try:
            while batch := list(islice(rows, _PER_STATEMENT)):
                values = ", ".join(["(?, ?, ?, ?, ?, ?)"] * len(batch))
                connection.execute(f"INSERT INTO passages VALUES {values}", list(chain.from_iterable(batch)))
        except BadInput:  # Erased or lost.
            connection.execute("DELETE FROM passages WHERE stream = ?", (stream,))
        connection.execute("REPLACE INTO searched VALUES (?, ?, ?, ?)", (stream, revision, header.format, header.cwd))


def _of_archive(store: Store, stream: str, header: Header) -> Iterator[Passage]:
    tools: dict[str | None, str | None] = {}
    position = 0
    for item in Stored(store, stream).items():
        if isinstance(item, Header):
            header.format, header.cwd = item.format, item.cwd
        elif isinstance(item, Entry):
            position += 1
            if item.kind == "call":
                tools[item.call_id] = item.tool
                yield position, "call", item.tool, item.at, " ".join([item.tool or "", *words_in(item.arguments)])
            elif item.kind in _SEARCHED:
                yield position, item.kind, tools.pop(item.call_id, None) if item.call_id else None, item.at, item.text


def words_in(arguments: object) -> Iterator[str]:
    """Values as they were meant: as JSON, the n of an escaped newline would stick to the next word."""
    with suppress(msgspec.DecodeError, RecursionError):
        arguments = msgspec.json.decode(arguments) if isinstance(arguments, str) else arguments
    waiting = [arguments]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict | list):
            waiting += reversed(value.values() if isinstance(value, dict) else value)
        elif value is not None:
            yield str(value)


def _of_run(store: Store, stream: str, header: Header) -> Iterator[Passage]:
    if line := runs.command_line(store, stream):
        header.cwd = line.cwd
        yield 0, "command", None, None, " ".join(line.argv)
    for _, chunks in groupby(runs.output(store, stream), lambda chunk: chunk[0]):
        yield 0, "output", None, None, b"".join(data for _, data in chunks).decode(errors="replace")


def _hit(
    stream: str, position: int, kind: str, tool: str | None, at: str, client: str, project: str | None, marked: str
) -> Hit:
    snippet, highlights = "", []
    for index, piece in enumerate(re.split(f"[{_OPEN}{_CLOSE}]", " ".join(marked.replace(_GAP, "").split()))):
        piece = piece if index % 2 or len(piece) < 300 else f"{piece[:120]}...{piece[-120:]}"
        highlights += [(len(snippet), len(snippet) + len(piece))] * (index % 2)
        snippet += piece
    owner, _, name = stream.partition("/")
    return Hit(
        archive=name if owner == "archive" else None,
        run=name if owner == "process" else None,
        position=position,
        kind=kind,
        tool=tool,
        at=at,
        client=client,
        project=project,
        snippet=snippet,
        highlights=highlights,
    )
