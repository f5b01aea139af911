"""What each archive holds. A step that several transcripts share is counted once, for the original."""

import sqlite3
from collections.abc import Callable, Iterator
from functools import partial

import msgspec

from ..eventstore.errors import BadInput
from .archives import Stored
from .index import Index, T, select
from .transcripts.exchanges import Pairing
from .transcripts.view import Entry, Header, Oddity, Usage


class ArchiveSummary(msgspec.Struct, frozen=True, kw_only=True):
    """Counts are for the newest generation. Tokens are None where responses carry no usage."""

    id: str
    format: str
    source: str | None
    session: str | None
    project: str | None
    began: str | None
    ended: str | None
    bytes: int
    complete: bool
    generations: int
    oddities: int
    prompts: int
    tool_calls: int
    unanswered_calls: int
    orphan_results: int
    input_tokens: int | None
    cached_tokens: int | None
    output_tokens: int | None
    copied: int
    """Prompts, calls and responses that are counted for another archive, the original."""


_ADD_STEP = """
INSERT INTO steps VALUES (?1, ?2, ?3, 0, ?4, ?5, ?6, ?7, ?8) ON CONFLICT (archive, kind, key) DO UPDATE SET
  input_tokens = max(input_tokens, ?4), cached_tokens = max(cached_tokens, ?5), output_tokens = max(output_tokens, ?6)
"""
_FORGET_TOTALS_OF_SHARERS = """
UPDATE archives SET totals = NULL WHERE id IN (
  SELECT other.archive FROM steps AS mine JOIN steps AS other USING (key, kind) WHERE mine.archive = ?)
"""
# A copy may have caught a later count of a response than the original did, hence max().
_TOTALS = """
SELECT json_object(
  'prompts', count(*) FILTER (WHERE own AND kind = 'prompt'),
  'tool_calls', count(*) FILTER (WHERE own AND kind = 'call'),
  'unanswered_calls', count(*) FILTER (WHERE own AND unanswered),
  'orphan_results', count(*) FILTER (WHERE own AND kind = 'orphan'),
  'input_tokens', CAST(total(own * input_tokens) AS INTEGER),
  'cached_tokens', CAST(total(own * cached_tokens) AS INTEGER),
  'output_tokens', CAST(total(own * output_tokens) AS INTEGER),
  'copied', count(*) FILTER (WHERE NOT own))
FROM (
  SELECT mine.kind, mine.unanswered, min(holder.rank) = ?2 AS own, max(copy.input_tokens) AS input_tokens,
    max(copy.cached_tokens) AS cached_tokens, max(copy.output_tokens) AS output_tokens
  FROM steps AS mine JOIN steps AS copy USING (key, kind) JOIN archives AS holder ON holder.id = copy.archive
  WHERE mine.archive = ?1 GROUP BY mine.kind, mine.key)
"""
_STALE = """
SELECT stream, streams.revision FROM streams LEFT JOIN archives USING (stream)
WHERE kind = 'archive' AND archives.revision IS NOT streams.revision
"""
_PER_TURN = 25
_UNKNOWN_USAGE = dict.fromkeys(["input_tokens", "cached_tokens", "output_tokens"])


def summaries(index: Index, progress: Callable[[int, int], None] | None = None) -> list[ArchiveSummary]:
    return with_archives_read(index, _summaries, progress)


def with_archives_read(
    index: Index, work: Callable[[sqlite3.Connection], T], progress: Callable[[int, int], None] | None = None
) -> T:
    """Reads only the archives that changed since the last call."""

    def finish(connection: sqlite3.Connection) -> T:
        # Something may have been imported, or the index deleted, since the first look.
        _read_all(index, connection.execute(_STALE).fetchall(), connection)
        return work(connection)

    stale = index.use(lambda connection: connection.execute(_STALE).fetchall())
    # Small archives share a transaction; other users of the index get a turn between them.
    for done in range(0, len(stale), _PER_TURN):
        if progress:
            progress(done, len(stale))
        index.use(partial(_read_all, index, stale[done : done + _PER_TURN]))
    return index.use(finish)


def _read_all(index: Index, stale: list[tuple[str, int]], connection: sqlite3.Connection) -> None:
    for stream, revision in stale:
        connection.execute("INSERT OR IGNORE INTO archives (stream) VALUES (?)", (stream,))
        query = "SELECT id, revision FROM archives WHERE stream = ?"
        archive, indexed = connection.execute(query, (stream,)).fetchone()
        if (indexed or 0) < revision:
            _read(index, connection, archive, stream, revision)


def _read(index: Index, connection: sqlite3.Connection, archive: int, stream: str, revision: int) -> None:
    connection.execute(_FORGET_TOTALS_OF_SHARERS, (archive,))
    connection.execute("DELETE FROM steps WHERE archive = ?", (archive,))
    tally = _Tally(stream)
    try:
        steps = tally.steps(Stored(index.store, stream))
        connection.executemany(_ADD_STEP, ((archive, *step) for step in steps))
    except BadInput as error:
        tally.header = Header("erased" if error.code == "content.erased" else "unknown")
    connection.executemany(
        "UPDATE steps SET unanswered = 1 WHERE archive = ? AND kind = 'call' AND key = ?",
        [(archive, call.key) for call in tally.pairing.unanswered],
    )
    header = tally.header
    # The original is the one that began first; failing that, that does not start as another session.
    rank = f"{header.began or '~'} {header.continues_another:d} {header.ended} {stream}"
    usage_known = tally.has_usage or not tally.responded
    connection.execute(
        "REPLACE INTO archives VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL)",
        (
            *(archive, stream, revision, header.format, header.session, header.cwd),
            *(header.began, header.ended, rank, usage_known, tally.oddities),
        ),
    )
    connection.execute(_FORGET_TOTALS_OF_SHARERS, (archive,))


class _Tally:
    def __init__(self, stream: str) -> None:
        self._stream = stream
        self.header = Header("unknown")
        self.pairing = Pairing()
        self.oddities = 0
        self.responded = self.has_usage = False

    def steps(self, stored: Stored) -> Iterator[tuple[object, ...]]:
        for position, item in enumerate(stored.items()):
            match item:
                case Entry():
                    item.key = item.key or f"{self._stream} {position}"
                    orphan = self.pairing.take(item)
                    if not item.copied:
                        self.responded |= item.kind in ("answer", "call")
                        if orphan or item.kind in ("prompt", "call"):
                            yield "orphan" if orphan else item.kind, item.key, 0, 0, 0, None, item.at
                case Usage():
                    self.has_usage = True
                    tokens = item.input_tokens, item.cached_tokens, item.output_tokens
                    yield "usage", item.key or f"{self._stream} {position}", *tokens, item.model, item.at
                case Oddity():
                    self.oddities += 1
                case Header():
                    self.header = item


def _summaries(connection: sqlite3.Connection) -> list[ArchiveSummary]:
    for archive, rank in connection.execute("SELECT id, rank FROM archives WHERE totals IS NULL").fetchall():
        connection.execute(f"UPDATE archives SET totals = ({_TOTALS}) WHERE id = ?1", (archive, rank))
    query = "SELECT format, session, cwd, began, ended, usage_known, oddities, totals FROM archives WHERE stream = ?"
    found = []
    for indexed in select(connection, "kind = 'archive' ORDER BY first_seq"):
        format_, session, cwd, began, ended, usage_known, oddities, totals = connection.execute(
            query, (indexed.stream,)
        ).fetchone()
        found.append(
            ArchiveSummary(
                id=indexed.id,
                format=format_,
                source=indexed.state.source,
                session=session,
                project=cwd,
                began=began,
                ended=ended,
                bytes=indexed.state.newest.size,
                complete=not indexed.state.newest.partial,
                generations=len(indexed.state.generations),
                oddities=oddities,
                **msgspec.json.decode(totals) | ({} if usage_known else _UNKNOWN_USAGE),
            )
        )
    return found
