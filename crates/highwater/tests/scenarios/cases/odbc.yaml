# What is particular to ODBC.

- name: unseen transactions get 15 minutes, and then the resume point moves on
  sources: odbc
  targets: sqlite
  job: {tables: {t: {mode: append, cursor: id}}}
  steps:
    - source: |
        CREATE TABLE t (id INTEGER PRIMARY KEY);
        INSERT INTO t VALUES (1), (2), (4711)
    - run: {now: "2024-01-01 10:00:00", inserted: 3}
    - source: INSERT INTO t VALUES (3)
    - run: {now: "2024-01-01 10:16:00", inserted: 1}
    - run: {now: "2024-01-01 10:17:00", command: plan, says: [cannot be seen, "4711"]}
    - run: {now: "2024-01-01 10:17:00", read: 1}

- name: a row stamped up to 15 minutes before the last run is still loaded
  sources: odbc
  targets: sqlite
  job: {tables: {t: {mode: merge, cursor: ts}}}
  steps:
    - source: |
        CREATE TABLE t (id INTEGER PRIMARY KEY, ts TIMESTAMP);
        INSERT INTO t VALUES (1, '2024-01-01 09:00:00'), (2, '2024-01-01 09:59:00')
    - run: {now: "2024-01-01 10:00:00", inserted: 2}
    - source: INSERT INTO t VALUES (3, '2024-01-01 09:46:00')
    - run: {now: "2024-01-01 11:00:00", inserted: 1, read: 2}

- name: names that look like patterns, markers or escapes stay names
  sources: odbc
  targets: odbc
  job: {tables: {a_b: {mode: merge}}}
  steps:
    - source: |
        CREATE TABLE axb (other INTEGER PRIMARY KEY);
        CREATE TABLE a_b ("why?" VARCHAR(20) PRIMARY KEY, "{fn x}" INTEGER, "it's" INTEGER, "日本" INTEGER);
        INSERT INTO a_b VALUES ('{d ?}', 1, 2, 3), ('NULL', 1, 2, 4)
    - run: {inserted: 2}
    - source: UPDATE a_b SET "日本" = 4
    - run: {updated: 1}
    - same: SELECT * FROM a_b

- name: types that the PostgreSQL driver misdescribes arrive exactly, from a table and from a query
  sources: odbc-postgres
  targets: odbc-postgres
  job: {defaults: {mode: merge, key: id}, tables: {t: {}, q: {query: SELECT * FROM t}}}
  steps:
    - source: |
        CREATE TABLE t (id INTEGER, n NUMERIC, f FLOAT8, d DATE, z timestamptz, at TIME, u UUID, j JSONB, a INTEGER[], v VARCHAR);
        INSERT INTO t VALUES
          (1, 123456789012345678901234567890123456789012345.6789001, 'NaN', 'infinity', '1890-03-31 01:30:00.000001+02',
            '23:59:59.999999', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '[1.50]', '{1,NULL}', repeat(E'é\n', 300)),
          (2, 'NaN', '-Infinity', '0001-01-01', '-infinity', NULL, NULL, 'null', '{}', '')
    - run: {inserted: 2, env: {PGTZ: Europe/Amsterdam}}
    - run: {updated: 0, unchanged: 2}
    - same: SELECT t::text FROM t
    - ask: {SELECT count(*) FROM t JOIN q ON t::text = q::text: [2]}

- name: unsigned numbers, floats and zero dates from MariaDB
  sources: odbc-mariadb
  targets: postgres
  job: {defaults: {mode: merge, key: id, on_error: reject}, tables: {t: {}, q: {query: SELECT * FROM t}}}
  steps:
    - source: |
        CREATE TABLE t (id BIGINT UNSIGNED, tiny TINYINT(1), f FLOAT, e ENUM('s', 'm'), l VARCHAR(9) CHARACTER SET latin1, d DATETIME);
        INSERT INTO t VALUES (18446744073709551615, 7, 16777216, 'm', 'café', NULL), (1, 0, 0, 's', '', '0000-00-00 00:00:00')
    - run: {inserted: 1, rejected: 1}
    - rows:
        t(id, tiny, f, e, l): &row [18446744073709551615|7|16777216|m|café]
        q(id, tiny, f, e, l): *row

- name: what the SQLite driver would cut or misread breaks its row
  sources: odbc-sqlite
  targets: sqlite
  job: {tables: {t: {mode: merge, on_error: reject}}}
  steps:
    - source: |
        CREATE TABLE t (id INTEGER PRIMARY KEY, v VARCHAR(2), f REAL);
        INSERT INTO t VALUES (1, 'longer than declared', 0.1 + 0.2), (2, 'a' || char(0) || 'b', 1), (3, 'a', 'n/a')
    - run: {inserted: 1, rejected: 2}
    - rows: {"t(v, f)": [longer than declared|0.30000000000000004]}

- name: a missing driver or database is named, nothing is created, and no password shows
  sources: odbc-sqlite
  targets: sqlite
  job: {source: "odbc:Driver={No Such Driver};PWD={hunter2;x}", tables: {t: {mode: full}}}
  steps:
    - run: {exit: 1, says: [No Such Driver, Install the driver], hides: [hunter2]}
    - job: {source: "odbc:Driver=SQLite3;Database=typo.db", tables: {t: {mode: full}}}
    - run: {exit: 1, says: [typo.db]}
    - shell: test ! -e typo.db
    - job: {source: "odbc:Server=db;PWD=hunter2", tables: {t: {mode: full}}}
    - run: {exit: 2, says: [driver], hides: [hunter2]}

- name: a wildcard lands in a new schema, identity values are kept, and a column widens
  sources: odbc-postgres
  targets: odbc-postgres
  job: {target_schema: raw, defaults: {mode: merge}, tables: {"*": {}, public.own: {from: t}}}
  steps:
    - source: |
        CREATE TABLE t (id INTEGER PRIMARY KEY, v VARCHAR(1)) PARTITION BY RANGE (id);
        CREATE TABLE t_low PARTITION OF t FOR VALUES FROM (0) TO (100);
        CREATE TABLE u (id INTEGER PRIMARY KEY, v VARCHAR(1));
        INSERT INTO t VALUES (70, 'a')
    - target: CREATE TABLE own (id INTEGER GENERATED ALWAYS AS IDENTITY PRIMARY KEY, v TEXT)
    - run: {}
    - source: |
        ALTER TABLE u ALTER v TYPE VARCHAR(9);
        INSERT INTO u VALUES (1, 'longer')
    - run: {}
    - target: INSERT INTO own (v) VALUES ('local')
    - ask:
        SELECT * FROM own: [70|a, 71|local]
        SELECT v FROM raw.u: [longer]
        SELECT count(*) FROM pg_tables WHERE tablename = 't_low': [0]

- name: a text key of any length gets an index, and keeps letter case and trailing spaces apart
  sources: sqlite
  targets: odbc
  job: {tables: {t: {mode: merge}}}
  steps:
    - source: |
        CREATE TABLE t (k TEXT PRIMARY KEY, n INTEGER);
        INSERT INTO t VALUES ('a', 1), ('A', 2), ('a ', 3)
    - run: {inserted: 3}
    - source: UPDATE t SET n = 20 WHERE n = 2
    - run: {updated: 1, unchanged: 2}
    - rows: {"t(k, n)": [a|1, A|20, a |3]}

- name: of equal rows only as many go as the source lost, and the others keep their stamp
  sources: sqlite
  targets: odbc
  job: {tables: {t: {mode: mirror, loaded_at: loaded}}}
  steps:
    - source: |
        CREATE TABLE t (v VARCHAR(9), n INTEGER);
        INSERT INTO t VALUES ('a', NULL), ('a', NULL), ('a', NULL), ('A', NULL), ('b', 1), ('b', 1)
    - run: {now: "2024-01-01 00:00:00"}
    - source: |
        DELETE FROM t WHERE rowid IN (1, 5, 6);
        INSERT INTO t VALUES ('c', 2)
    - run: {now: "2024-01-02 00:00:00", inserted: 1, deleted: 3}
    - rows:
        t(v, loaded): [a|2024-01-01 00:00:00, a|2024-01-01 00:00:00, A|2024-01-01 00:00:00, c|2024-01-02 00:00:00]

- name: equal rows that only the target can tell apart are not mixed up
  sources: sqlite
  targets: odbc-mariadb
  job: {tables: {t: {mode: mirror}}}
  steps:
    - source: |
        CREATE TABLE t (v VARCHAR(9));
        INSERT INTO t VALUES ('a')
    - target: |
        CREATE TABLE t (v VARCHAR(9), own INTEGER);
        INSERT INTO t VALUES ('a', 1), ('a', 2)
    - run: {exit: 1, says: [primary key]}
    - target: ALTER TABLE t MODIFY own INTEGER AUTO_INCREMENT PRIMARY KEY
    - run: {deleted: 1}
    - rows: {"t(v)": [a]}

- name: a primary key says nothing of the rows of tables that inherit
  sources: odbc-postgres
  targets: sqlite
  job: {tables: {t: {mode: merge, cursor: step}}}
  steps:
    - source: |
        CREATE TABLE t (id INTEGER PRIMARY KEY, step INTEGER);
        CREATE TABLE heir () INHERITS (t);
        INSERT INTO t VALUES (1, 1);
        INSERT INTO heir VALUES (1, 2)
    - run: {}
    - rows: {"t(id, step)": [1|2]}
