"""Copy a log and backdate the copy's second event, as anyone who can write the file could."""

import sqlite3
import sys
from contextlib import closing

source, target = sys.argv[1:]
with closing(sqlite3.connect(source)) as log, closing(sqlite3.connect(target)) as copy:
    log.backup(copy)
    (guard,) = copy.execute("SELECT sql FROM sqlite_master WHERE name = 'events_no_update'").fetchone()
    copy.executescript(f"""
        DROP TRIGGER events_no_update;
        UPDATE events SET at = '2020-01-01T00:00:00.000000Z' WHERE seq = 2;
        {guard};
    """)
