-- Many logs in one database, each with its own chain and head row.
-- Everyone reads through the views, which show only what the session's user may see.
CREATE SCHEMA evlog;

CREATE TABLE evlog.all_logs (
  number integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  name text NOT NULL UNIQUE,
  id text NOT NULL,
  format integer NOT NULL DEFAULT 1,
  writer name NOT NULL,
  host text NOT NULL,
  pushed_at timestamptz,
  seq bigint NOT NULL DEFAULT 0,
  hash text NOT NULL
) WITH (fillfactor = 50);

-- data is text and not jsonb, because its very bytes are hashed.
CREATE TABLE evlog.all_events (
  log integer NOT NULL,
  seq bigint NOT NULL,
  stream text COLLATE "C" NOT NULL,
  revision bigint NOT NULL,
  type text NOT NULL,
  at text COLLATE "C" NOT NULL,
  commit_end bigint NOT NULL,
  key text COLLATE "C",
  blob text,
  data text NOT NULL,
  hash text NOT NULL,
  PRIMARY KEY (log, seq),
  UNIQUE (log, stream, revision)
);
CREATE UNIQUE INDEX all_events_by_key ON evlog.all_events (log, key) WHERE key IS NOT NULL;

CREATE TABLE evlog.all_blobs (
  log integer NOT NULL,
  seq bigint NOT NULL,
  salt bytea NOT NULL,
  codec text NOT NULL,
  body bytea NOT NULL,
  PRIMARY KEY (log, seq)
);
ALTER TABLE evlog.all_blobs ALTER body SET STORAGE EXTERNAL;

CREATE FUNCTION evlog.may_read_all() RETURNS boolean LANGUAGE sql STABLE
RETURN has_table_privilege(session_user, 'evlog.all_logs', 'SELECT');

CREATE VIEW evlog.logs WITH (security_barrier) AS
SELECT * FROM evlog.all_logs WHERE pg_has_role(session_user, writer, 'MEMBER') OR evlog.may_read_all();

-- A session chooses its log with SET evlog.log, and then has the tables that a SQLite log has.
CREATE VIEW evlog.events AS
SELECT seq, stream, revision, type, at, commit_end, key, blob, data, hash FROM evlog.all_events
WHERE log = (SELECT number FROM evlog.logs WHERE number = current_setting('evlog.log')::integer);

CREATE VIEW evlog.blobs AS
SELECT seq, salt, codec, body FROM evlog.all_blobs
WHERE log = (SELECT number FROM evlog.logs WHERE number = current_setting('evlog.log')::integer);

CREATE VIEW evlog.pending_erasures AS
SELECT tombstone.log, tombstone.seq AS tombstone, owner.stream, owner.seq
FROM evlog.logs
JOIN evlog.all_events AS tombstone
  ON tombstone.log = logs.number AND tombstone.stream = 'log/erasures' AND tombstone.type = 'log.erased.v1'
-- PostgreSQL reads no field of a JSON text that has an escaped NUL anywhere, as a reason may.
CROSS JOIN LATERAL (SELECT CASE WHEN tombstone.stream = 'log/erasures'
  THEN replace(replace(tombstone.data, E'\\\\', E'\\u005c'), E'\\u0000', ' ')::json END) AS parsed (data)
JOIN evlog.all_events AS owner
  ON owner.log = tombstone.log AND owner.seq < tombstone.seq
  AND owner.stream = parsed.data ->> 'stream'
  AND owner.seq <= (parsed.data ->> 'through')::bigint
JOIN evlog.all_blobs AS stored ON (stored.log, stored.seq) = (owner.log, owner.seq);

CREATE FUNCTION evlog.create_log(name text, id text, host text, hash text) RETURNS void
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
  INSERT INTO evlog.all_logs (name, id, writer, host, hash) VALUES ($1, $2, session_user, $3, $4) ON CONFLICT DO NOTHING
$$;

-- Writers to one log queue here. Writers to different logs never meet.
CREATE FUNCTION evlog.lock_head(log integer, OUT seq bigint, OUT hash text)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  SELECT logs.seq, logs.hash INTO seq, hash FROM evlog.all_logs AS logs
  WHERE number = log AND (pg_has_role(session_user, writer, 'MEMBER')
    OR has_function_privilege(session_user, 'evlog.apply_erasures(integer)', 'EXECUTE'))
  FOR UPDATE;
  IF NOT FOUND THEN
    RAISE insufficient_privilege USING MESSAGE = 'this log belongs to another writer';
  END IF;
END $$;

CREATE FUNCTION evlog.note_push(log integer, host text) RETURNS void
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
  SELECT evlog.lock_head($1);
  UPDATE evlog.all_logs SET host = $2, pushed_at = now() WHERE number = $1
$$;

CREATE FUNCTION evlog.apply_erasures(log integer) RETURNS bigint
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
  WITH gone AS (
    DELETE FROM evlog.all_blobs AS blobs
    WHERE blobs.log = $1 AND seq IN (SELECT seq FROM evlog.pending_erasures AS due WHERE due.log = $1) RETURNING 1)
  SELECT count(*) FROM gone
$$;

-- Whatever inserts, COPY included, must continue a log of its own with whole commits. The head then moves.
CREATE FUNCTION evlog.advance_head() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  span record;
BEGIN
  FOR span IN SELECT log, min(seq) AS first, max(seq) AS last, count(*) AS size, max(commit_end) AS commit_end
    FROM added GROUP BY log LOOP
    IF (evlog.lock_head(span.log)).seq <> span.first - 1 OR span.size <> span.last - span.first + 1
      OR span.commit_end <> span.last THEN
      RAISE 'events can only be appended';
    END IF;
    UPDATE evlog.all_logs SET seq = span.last, hash = (SELECT hash FROM added WHERE (log, seq) = (span.log, span.last))
    WHERE number = span.log;
    -- Commits that notify queue on one lock for the whole server. So only a log with a follower does,
    -- and a follower shows itself by sharing this advisory lock.
    IF NOT pg_try_advisory_xact_lock(hashtext('evlog'), span.log) THEN
      PERFORM pg_notify('evlog_' || span.log, '');
    END IF;
  END LOOP;
  RETURN NULL;
END $$;
CREATE TRIGGER events_append_only AFTER INSERT ON evlog.all_events
REFERENCING NEW TABLE AS added FOR EACH STATEMENT EXECUTE FUNCTION evlog.advance_head();

-- Blobs are inserted just before their events, so none can be added to an event that exists.
CREATE FUNCTION evlog.check_blobs() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  IF EXISTS (SELECT FROM added GROUP BY log HAVING min(seq) <= (evlog.lock_head(log)).seq) THEN
    RAISE 'blobs can only be appended';
  END IF;
  RETURN NULL;
END $$;
CREATE TRIGGER blobs_append_only AFTER INSERT ON evlog.all_blobs
REFERENCING NEW TABLE AS added FOR EACH STATEMENT EXECUTE FUNCTION evlog.check_blobs();

CREATE FUNCTION evlog.refuse() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  RAISE 'a log cannot be changed';
END $$;
CREATE TRIGGER events_immutable BEFORE UPDATE OR DELETE OR TRUNCATE ON evlog.all_events
FOR EACH STATEMENT EXECUTE FUNCTION evlog.refuse();
CREATE TRIGGER blobs_immutable BEFORE UPDATE OR TRUNCATE ON evlog.all_blobs
FOR EACH STATEMENT EXECUTE FUNCTION evlog.refuse();

REVOKE ALL ON ALL FUNCTIONS IN SCHEMA evlog FROM PUBLIC;
