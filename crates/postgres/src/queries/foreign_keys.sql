-- The foreign keys from and to :table, or all of them if it is NULL.
SELECT json_agg(json_build_object(
  'name', k.conname,
  'child', (SELECT json_build_object('schema', nspname, 'name', relname)
            FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = k.conrelid),
  'parent', (SELECT json_build_object('schema', nspname, 'name', relname)
             FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = k.confrelid),
  'columns', ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = k.conrelid AND attnum = ANY (k.conkey)
                   ORDER BY array_position(k.conkey, attnum)),
  'parent_columns', ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = k.confrelid AND attnum = ANY (k.confkey)
                          ORDER BY array_position(k.confkey, attnum))))
FROM pg_constraint k
WHERE k.contype = 'f' AND k.conparentid = 0 AND (:table IS NULL OR to_regclass(:table) IN (k.conrelid, k.confrelid))
