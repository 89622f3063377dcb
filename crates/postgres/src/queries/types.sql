-- For each type in :oids, with its modifier in :modifiers: the type beneath its domains, and how to create it.
-- With only the catalog on the search path, every other name comes out with its schema.
SET LOCAL search_path = pg_catalog;
SELECT json_agg(json_build_object(
  'declaration', format_type(asked.oid, asked.modifier),
  'oid', base.oid::bigint, 'modifier', base.modifier, 'base', format_type(base.oid, base.modifier),
  'required', base.required,
  'labels', (SELECT json_agg(enumlabel ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = base.oid),
  'parts', (
    WITH RECURSIVE used (oid, depth) AS (
      SELECT asked.oid, 0
      UNION ALL
      SELECT part.oid, depth + 1 FROM used JOIN pg_type t USING (oid), LATERAL (
        SELECT t.typbasetype UNION SELECT t.typelem UNION SELECT rngsubtype FROM pg_range WHERE rngtypid = t.oid
        UNION SELECT atttypid FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0
      ) part (oid) WHERE part.oid >= 16384
    )
    SELECT json_agg(json_build_object(
      'name', format_type(t.oid, NULL), 'schema', t.typnamespace::regnamespace::text,
      'labels', (SELECT json_agg(enumlabel ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = t.oid),
      'creation', COALESCE(
        (SELECT format('CREATE EXTENSION IF NOT EXISTS %I SCHEMA %s', extname, extnamespace::regnamespace)
         FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
         WHERE classid = 'pg_type'::regclass AND objid = t.oid AND deptype = 'e'),
        CASE t.typtype
          WHEN 'e' THEN format('CREATE TYPE %s AS ENUM (%s)', t.oid::regtype,
            (SELECT string_agg(quote_literal(enumlabel), ', ' ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = t.oid))
          WHEN 'd' THEN format('CREATE DOMAIN %s AS %s %s', t.oid::regtype, format_type(t.typbasetype, t.typtypmod),
            (SELECT string_agg(format('CONSTRAINT %I CHECK (%s)', conname, pg_get_expr(conbin, 0)), ' ')
             FROM pg_constraint WHERE contypid = t.oid AND contype = 'c' AND convalidated))
          WHEN 'r' THEN format('CREATE TYPE %s AS RANGE (subtype = %s)', t.oid::regtype,
            (SELECT rngsubtype::regtype FROM pg_range WHERE rngtypid = t.oid))
          WHEN 'c' THEN format('CREATE TYPE %s AS (%s)', t.oid::regtype,
            (SELECT string_agg(format('%I %s', attname, format_type(atttypid, atttypmod)), ', ' ORDER BY attnum)
             FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0 AND NOT attisdropped))
        END)
    ) ORDER BY deepest DESC)
    FROM (SELECT oid, max(depth) AS deepest FROM used WHERE oid >= 16384 GROUP BY oid) used JOIN pg_type t USING (oid)
    WHERE t.typcategory <> 'A' OR t.typtype = 'd')
) ORDER BY asked.place)
FROM unnest(:oids::oid[], :modifiers::int[]) WITH ORDINALITY asked (oid, modifier, place), LATERAL (
  WITH RECURSIVE beneath (oid, modifier, required, depth) AS (
    SELECT asked.oid, asked.modifier, false, 0
    UNION ALL
    SELECT typbasetype, typtypmod, required OR typnotnull, depth + 1 FROM beneath JOIN pg_type USING (oid) WHERE typtype = 'd'
  )
  SELECT * FROM beneath ORDER BY depth DESC LIMIT 1
) base;
SET LOCAL search_path TO DEFAULT
