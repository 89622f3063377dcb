-- The CHECK constraints of :table, and those of its columns' domains.
SELECT json_agg(checks) FROM (
  SELECT conname AS name, pg_get_expr(conbin, conrelid) AS condition,
    ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = conrelid AND attnum = ANY (conkey)) AS columns
  FROM pg_constraint WHERE conrelid = to_regclass(:table) AND contype = 'c'
  UNION ALL
  SELECT conname, regexp_replace(pg_get_expr(conbin, 0), '\mVALUE\M', quote_ident(attname), 'g'), ARRAY[attname]
  FROM pg_attribute JOIN pg_constraint ON contypid = atttypid AND contype = 'c'
  WHERE attrelid = to_regclass(:table) AND attnum > 0 AND NOT attisdropped
) checks
