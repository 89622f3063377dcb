-- Whether :table has nothing but columns, indexes, grants and a comment, which are carried over to a new one,
-- and nobody is reading it.
SELECT c.relkind = 'r' AND c.relpersistence = 'p' AND c.relreplident = 'd' AND c.reltablespace = 0
  AND NOT (c.relispartition OR c.relrowsecurity) AND pg_get_userbyid(c.relowner) = current_user
  AND COALESCE(c.reloptions, '{}') <@ '{fillfactor=90}'
  AND NOT EXISTS (SELECT FROM pg_inherits WHERE inhrelid = c.oid)
  AND NOT EXISTS (SELECT FROM pg_description WHERE classoid = 'pg_class'::regclass AND objoid = c.oid AND objsubid > 0)
  AND NOT EXISTS (
    SELECT FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND (attacl IS NOT NULL
      OR attnotnull AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary AND attnum = ANY (indkey))))
  AND NOT EXISTS (
    SELECT FROM pg_depend d
    WHERE (d.refclassid, d.refobjid) IN (('pg_class'::regclass, c.oid), ('pg_type'::regclass, c.reltype)) AND d.deptype <> 'i'
      AND NOT (d.classid = 'pg_class'::regclass AND d.objid IN (SELECT indexrelid FROM pg_index WHERE indrelid = c.oid))
      AND NOT (d.classid = 'pg_constraint'::regclass
        AND d.objid IN (SELECT oid FROM pg_constraint WHERE conrelid = c.oid AND contype IN ('p', 'n'))))
  AND NOT EXISTS (SELECT FROM pg_publication, pg_get_publication_tables(pubname) p WHERE p.relid = c.oid)
  AND NOT EXISTS (
    SELECT FROM pg_lock_status() WHERE relation = c.oid AND pid <> pg_backend_pid() AND mode <> 'ShareUpdateExclusiveLock'
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))
FROM pg_class c WHERE c.oid = to_regclass(:table)
