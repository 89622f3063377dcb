-- Puts the table :new in the place of :table. Its new name is :name, and :prefix starts its indexes' names.
DECLARE
  old regclass := :table;
  new regclass := :new;
  statement text;
BEGIN
  -- Readers queue behind a waiting lock, so do not wait long.
  SET LOCAL lock_timeout = '3s';
  EXECUTE format('LOCK TABLE %s', old);
  SET LOCAL lock_timeout TO DEFAULT;
  FOR statement IN
    SELECT format('REVOKE ALL ON %s FROM %s', new, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
    FROM pg_class, aclexplode(relacl) WHERE oid = new AND grantee <> relowner
    UNION ALL
    SELECT format('GRANT %s ON %s TO %s %s', privilege_type, new,
      CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END, CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END)
    FROM pg_class, aclexplode(relacl) WHERE oid = old AND grantee <> relowner
    UNION ALL
    SELECT format('COMMENT ON TABLE %s IS %L', new, obj_description(old, 'pg_class'))
  LOOP
    EXECUTE statement;
  END LOOP;
  EXECUTE format('DROP TABLE %s', old);
  EXECUTE format('ALTER TABLE %s RENAME TO %I', new, :name);
  FOR statement IN
    SELECT format('ALTER INDEX %s RENAME TO %I', i.oid::regclass, wanted)
    FROM pg_index JOIN pg_class i ON i.oid = indexrelid, overlay(i.relname::text PLACING :name FROM 1 FOR length(:prefix)) wanted
    WHERE indrelid = new AND starts_with(i.relname, :prefix) AND octet_length(wanted) < 64
      AND NOT EXISTS (SELECT FROM pg_class WHERE relname = wanted AND relnamespace = i.relnamespace)
  LOOP
    EXECUTE statement;
  END LOOP;
END
