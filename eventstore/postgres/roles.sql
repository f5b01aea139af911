-- Three roles to grant to your own login roles. Run this as a user who may create roles.
DO $$
DECLARE
  name text;
BEGIN
  FOREACH name IN ARRAY ARRAY['evlog_writer', 'evlog_reader', 'evlog_admin'] LOOP
    IF to_regrole(name) IS NULL THEN
      EXECUTE format('CREATE ROLE %I NOLOGIN', name);
    END IF;
  END LOOP;
END $$;

GRANT USAGE ON SCHEMA evlog TO evlog_writer, evlog_reader;
GRANT SELECT ON evlog.logs, evlog.events, evlog.blobs, evlog.pending_erasures TO evlog_writer, evlog_reader;
GRANT EXECUTE ON FUNCTION evlog.may_read_all TO evlog_writer, evlog_reader;

-- A writer creates logs, and reads and appends to its own.
GRANT INSERT ON evlog.all_events, evlog.all_blobs TO evlog_writer;
GRANT EXECUTE ON FUNCTION evlog.create_log, evlog.lock_head, evlog.note_push TO evlog_writer;

-- A reader reads every log.
GRANT SELECT ON evlog.all_logs TO evlog_reader;

-- An administrator also appends to any log, and removes the content that tombstones cover.
GRANT evlog_writer, evlog_reader TO evlog_admin;
GRANT EXECUTE ON FUNCTION evlog.apply_erasures TO evlog_admin;
