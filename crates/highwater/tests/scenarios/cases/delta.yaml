# What is particular to Delta Lake.

- name: a dropped column's values do not come back with its name
  targets: delta
  job: {tables: {t: {}}}
  steps:
    - source: |
        CREATE TABLE t (id INTEGER PRIMARY KEY, a INTEGER);
        INSERT INTO t VALUES (1, 7)
    - run: {}
    - source: ALTER TABLE t DROP COLUMN a
    - run: {}
    - columns: {t: [id]}
    - source: ALTER TABLE t ADD COLUMN a INTEGER
    - run: {}
    - rows: {"t(id, a)": [1|NULL]}

- name: a Delta table takes a wider column, and its first zoneless timestamp
  sources: postgres
  targets: delta
  job: {tables: {t: {mode: merge, cursor: id, new_columns: add}}}
  steps:
    - source: |
        CREATE TABLE t (id INTEGER PRIMARY KEY, n SMALLINT);
        INSERT INTO t VALUES (1, 1), (2, 2)
    - run: {}
    - source: |
        ALTER TABLE t ALTER n TYPE BIGINT, ADD at TIMESTAMP;
        INSERT INTO t VALUES (3, 5000000000, '2024-01-01 10:00:00')
    - run: {}
    - rows: {"t(id, n, at)": [1|1|NULL, 2|2|NULL, "3|5000000000|2024-01-01 10:00:00"]}

- name: types that Delta lacks arrive as text, and names keep their spaces
  sources: postgres
  targets: delta
  job: {tables: {t: {}}}
  steps:
    - source: |
        CREATE TABLE t (id UUID PRIMARY KEY, "opens at" TIME, j JSONB, n NUMERIC, b BYTEA);
        INSERT INTO t VALUES ('a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '08:30', '[1]', 1.50, '\x00ff'),
          ('00000000-0000-0000-0000-000000000001', NULL, NULL, NULL, NULL)
    - run: {}
    - source: DELETE FROM t WHERE n IS NULL
    - run: {unchanged: 1, deleted: 1}
    - rows: {"t(id, opens at, j, n, b)": ["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11|08:30:00|[1]|1.5|x00ff"]}

- name: columns that differ only in letter case are refused by Delta
  sources: postgres
  targets: delta
  job: {tables: {t: {}}}
  steps:
    - source: CREATE TABLE t (id INTEGER PRIMARY KEY, "a" INTEGER, "A" INTEGER)
    - run: {exit: 1, says: [rename]}

- name: deletion vectors mark one of two equal rows
  targets: delta
  job: {tables: {t: {deletion_vectors: true}}}
  steps:
    - source: |
        CREATE TABLE t (v INTEGER);
        INSERT INTO t VALUES (1), (1), (2), (3)
    - run: {}
    - source: |
        DELETE FROM t WHERE v = 1;
        INSERT INTO t VALUES (1)
    - run: {deleted: 1}
    - rows: {"t(v)": ["1", "2", "3"]}

- name: deletion_vectors is refused where it would be ignored
  sources: sqlite
  targets: parquet
  job: {tables: {t: {deletion_vectors: true}}}
  steps:
    - run: {exit: 2, says: [deletion_vectors]}
