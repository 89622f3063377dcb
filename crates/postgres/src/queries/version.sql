-- Whether the rows of :table show every change in their xmin, and what has to stay the same for that to go on:
-- the server since its start, the table's file, and its columns. The labels of an enum, say, change with no row.
SELECT concat_ws(' ', extract(epoch FROM pg_postmaster_start_time()), c.oid, pg_relation_filenode(c.oid), a.definitions),
  txid_snapshot_xmin(txid_current_snapshot()), txid_snapshot_xmax(txid_current_snapshot()), c.relhastriggers OR c.relhasrules
FROM pg_class c, LATERAL (
  SELECT md5(string_agg(xmin::text, ' ' ORDER BY attnum)) AS definitions,
    bool_and(attisdropped OR atttypid < 10000 AND attgenerated <> 'v') AS is_plain
  FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0) a
WHERE c.oid = to_regclass(:table) AND c.relkind = 'r' AND c.relpersistence = 'p' AND NOT c.relhassubclass AND a.is_plain
  AND has_table_privilege(c.oid, 'SELECT')
