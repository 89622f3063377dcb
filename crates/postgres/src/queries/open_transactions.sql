-- Every role can see a transaction's lock on its own virtual id, from BEGIN on. Autovacuum has no user.
-- Prepared transactions are listed last, so that one that is being prepared shows in at least one list.
SELECT pg_stat_clear_snapshot();
SELECT l.virtualxid, format('the transaction of process %s (user %s, application %L)', l.pid, pg_get_userbyid(a.usesysid), a.application_name)
FROM pg_lock_status() l JOIN pg_stat_get_activity(NULL) a USING (pid)
WHERE l.locktype = 'virtualxid' AND l.mode = 'ExclusiveLock' AND a.usesysid IS NOT NULL
  AND a.datid = (SELECT oid FROM pg_database WHERE datname = current_database())
  AND right(a.application_name, length(:mark)) <> :mark;
SELECT 'prepared ' || transaction, format('the prepared transaction %L', gid)
FROM pg_prepared_xact() WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database())
