# What only MySQL and MariaDB have.

- name: zero dates and long times stay as they are in another MySQL
  sources: mysql
  targets: mysql
  job: {tables: {t: {}}}
  steps:
    - source: |
        CREATE TABLE t (id INTEGER PRIMARY KEY, d DATE, dt DATETIME, z timestamp NULL, span TIME);
        INSERT INTO t VALUES (1, '0000-00-00', '0000-00-00', '0000-00-00', '-838:59:59'), (2, '2024-01-01', NULL, NULL, '100:00:00')
    - run: {inserted: 2, hides: [zero]}
    - run: {unchanged: 2}
    - same: SELECT * FROM t

- name: a row whose cursor is a zero date is always read, and half a date is a broken row
  sources: mysql
  targets: sqlite postgres
  job: {tables: {t: {mode: merge, cursor: d}}}
  steps:
    - source: |
        CREATE TABLE t (id INTEGER PRIMARY KEY, d DATE NOT NULL);
        INSERT INTO t VALUES (1, '2024-01-01')
    - run: {}
    - source: INSERT INTO t VALUES (2, '0000-00-00')
    - run: {inserted: 1, says: [zero dates]}
    - source: INSERT INTO t VALUES (4711, '2024-02-00')
    - run: {exit: 1, says: ["4711", "2024-02-00"]}

- name: a value that the server would cut, pad or strip is a broken row
  sources: sqlite
  targets: mysql
  job: {tables: {t: {mode: merge, on_error: recycle}}}
  steps:
    - source: |
        CREATE TABLE t (id INTEGER PRIMARY KEY, l TEXT, tiny TEXT, c TEXT, b BLOB, u INTEGER);
        INSERT INTO t (id, l, c, b, u) VALUES (1, 'café', 'a', X'0102', 255), (2, '😀', NULL, NULL, 1), (4, NULL, 'a ', NULL, 1),
          (5, NULL, NULL, X'01', 1), (6, NULL, NULL, NULL, -1);
        INSERT INTO t (id, tiny) VALUES (3, hex(zeroblob(200)))
    - target: CREATE TABLE t (id INTEGER PRIMARY KEY, l VARCHAR(9) CHARACTER SET latin1, tiny TINYTEXT, c CHAR(3), b BINARY(2), u TINYINT UNSIGNED)
    - run: {inserted: 1, rejected: 5}
    - run: {inserted: 0, unchanged: 1}
    - rows:
        t(id, l): [1|café]
        e$_t(id, l, err_check): [2|😀|fits(l), 3|NULL|fits(tiny), 4|NULL|fits(c), 5|NULL|fits(b), 6|NULL|fits(u)]

- name: more values are cut than the server keeps warnings for
  sources: sqlite
  targets: mysql
  job: {tables: {t: {mode: merge, on_error: reject}}}
  steps:
    - source: |
        CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT);
        INSERT INTO t WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1500) SELECT i, iif(i % 5, '😀', 'a') FROM n
    - target: CREATE TABLE t (id INTEGER PRIMARY KEY, v VARCHAR(9) CHARACTER SET latin1)
    - run: {inserted: 300, rejected: 1200}
    - ask: {SELECT DISTINCT v FROM t: [a]}

- name: a key that the target's collation takes for another is a broken row
  sources: sqlite
  targets: mysql
  job: {tables: {t: {mode: merge, on_error: reject}}}
  steps:
    - source: |
        CREATE TABLE t (k TEXT PRIMARY KEY, n INTEGER);
        INSERT INTO t VALUES ('A', 2), ('b', 3)
    - target: |
        CREATE TABLE t (k VARCHAR(9) COLLATE utf8mb4_general_ci PRIMARY KEY, n INTEGER);
        INSERT INTO t VALUES ('a', 1)
    - run: {inserted: 1, updated: 0, rejected: 1}
    - rows: {"t(k, n)": [a|1, b|3]}

- name: a query may call a procedure
  sources: mysql
  job: {tables: {t: {mode: merge, key: id, cursor: version, deletes: missing, query: CALL since($last_value$)}}}
  steps:
    - source: |
        CREATE TABLE raw (id INTEGER PRIMARY KEY, version INTEGER);
        CREATE PROCEDURE since(low INTEGER) SELECT id, version FROM raw WHERE version >= low;
        INSERT INTO raw VALUES (1, 1), (2, 2), (3, 3)
    - run: {inserted: 3}
    - source: |
        INSERT INTO raw VALUES (0, 0), (4, 4);
        DELETE FROM raw WHERE id = 1
    - run: {inserted: 2, deleted: 1, read_at_most: 3}
    - rows: {"t(id)": [0, 2, 3, 4]}

- name: a failed load keeps its rows out, though it changed the table first
  targets: mysql
  job: {tables: {t: {before: INSERT INTO log VALUES (1), after: INSERT INTO nowhere VALUES (1)}}}
  steps:
    - source: |
        CREATE TABLE t (id INTEGER PRIMARY KEY);
        INSERT INTO t VALUES (1)
    - target: CREATE TABLE log (n INTEGER)
    - run: {command: run --keep-stage, exit: 1, says: [nowhere]}
    - rows: {"t(id)": [], "log(n)": []}
    - job: {tables: {t: {after: TRUNCATE log}}}
    - run: {exit: 1, says: [would commit]}
    - job: {tables: {t: {}}}
    - run: {inserted: 1}

- name: a child may come ahead of its parent in one table
  targets: mysql
  job: {tables: {t: {mode: merge}}}
  steps:
    - source: &tree CREATE TABLE t (id INTEGER PRIMARY KEY, p INTEGER, FOREIGN KEY (p) REFERENCES t (id))
    - target: *tree
    - source: INSERT INTO t VALUES (2, NULL), (1, 2)
    - run: {inserted: 2}

- name: a table that cannot roll back is refused
  sources: sqlite
  targets: mysql
  job: {tables: {t: {mode: merge}}}
  steps:
    - source: CREATE TABLE t (id INTEGER PRIMARY KEY)
    - target: CREATE TABLE t (id INTEGER PRIMARY KEY) ENGINE = MyISAM
    - run: {exit: 1, says: [InnoDB]}

- name: through ODBC too, what cannot be rolled back is refused
  sources: sqlite
  targets: odbc-mariadb
  job: {tables: {t: {mode: merge, before: TRUNCATE t}}}
  steps:
    - source: CREATE TABLE t (id INTEGER PRIMARY KEY)
    - target: |
        CREATE TABLE t (id INTEGER PRIMARY KEY);
        INSERT INTO t VALUES (1)
    - run: {exit: 1, says: [would commit half a load]}
    - rows: {"t(id)": [1]}
    - target: ALTER TABLE t ENGINE = MyISAM
    - job: {tables: {t: {mode: merge}}}
    - run: {exit: 1, says: [InnoDB]}

- name: verify builds no index
  sources: sqlite
  targets: mysql odbc-mariadb
  job: {tables: {t: {}}}
  steps:
    - source: |
        CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER);
        CREATE INDEX by_n ON t (n)
    - run: {}
    - job: {tables: {t: {indexes: [secondary]}}}
    - run: {command: verify}
    - ask: {"SELECT column_name FROM information_schema.statistics WHERE table_schema = DATABASE() AND table_name = 't'": [id]}

- name: a table with no key loses a column and a row in one run
  sources: sqlite
  targets: mysql
  job: {tables: {t: {}}}
  steps:
    - source: |
        CREATE TABLE t (a INTEGER, b INTEGER);
        INSERT INTO t VALUES (1, 1), (1, 2), (2, 3)
    - run: {}
    - source: |
        DELETE FROM t WHERE b = 2;
        ALTER TABLE t DROP COLUMN b
    - run: {deleted: 1}
    - rows: {"t(a)": [1, 2]}
