-- The table that :schema and :name mean: the exact one, or the only one that differs in letter case.
SELECT n.nspname, c.relname
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.oid = COALESCE(to_regclass(:table), (
  SELECT min(c.oid) FROM pg_class c
  WHERE lower(c.relname) = lower(:name) AND c.relkind IN ('r', 'p', 'v', 'm', 'f')
    AND COALESCE(lower(c.relnamespace::regnamespace::text) = lower(:schema), pg_table_is_visible(c.oid))
  HAVING count(*) = 1
))
