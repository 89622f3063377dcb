# The target's own constraints, judged on how the table would stand after the run.

- name: two rows swap a unique value
  targets: db
  job: {tables: {t: {mode: merge}}}
  steps:
    - source: |
        CREATE TABLE t (id INTEGER PRIMARY KEY, seat INTEGER, mail VARCHAR(9));
        INSERT INTO t VALUES (1, 1, 'a'), (2, 2, 'b')
    - target: CREATE TABLE t (id INTEGER PRIMARY KEY, seat INTEGER NOT NULL UNIQUE, mail VARCHAR(9) NOT NULL UNIQUE, note VARCHAR(9))
    - run: {}
    - target: UPDATE t SET note = 'mine'
    - source: UPDATE t SET seat = 3 - seat, mail = CASE mail WHEN 'a' THEN 'b' ELSE 'a' END
    - run: {updated: 2, rejected: 0}
    - rows: {"t(id, seat, mail, note)": [1|2|b|mine, 2|1|a|mine]}

- name: a row that keeps its unique value because it is broken breaks the one that wanted it
  job: {tables: {t: {mode: merge, on_error: reject, checks: [{unique: mail}, {condition: n >= 0}]}}}
  steps:
    - source: |
        CREATE TABLE t (id INTEGER PRIMARY KEY, mail VARCHAR(9), n INTEGER);
        INSERT INTO t VALUES (1, 'a', 0), (2, 'b', 0), (3, 'c', 0)
    - run: {}
    - source: |
        UPDATE t SET mail = 'z', n = -1 WHERE id = 1;
        UPDATE t SET mail = 'a' WHERE id = 2;
        UPDATE t SET mail = 'b' WHERE id = 3
    - run: {updated: 0, rejected: 3}
    - source: UPDATE t SET n = 0
    - run: {updated: 3, rejected: 0, waiting: 0}

- name: a child whose parent was rejected is rejected too, in the same table
  job: {tables: {t: {mode: merge, cursor: v, on_error: recycle, checks: [{references: t(id), columns: boss}, {not_null: name}]}}}
  steps:
    - source: |
        CREATE TABLE t (id INTEGER PRIMARY KEY, boss INTEGER, name VARCHAR(9), v INTEGER);
        INSERT INTO t VALUES (1, 2, 'a', 1), (2, 3, 'b', 1), (3, NULL, NULL, 1), (4, 5, 'd', 1), (5, NULL, 'e', 2)
    - run: {inserted: 2, rejected: 3}
    - source: UPDATE t SET name = 'c', v = 3 WHERE id = 3
    - run: {inserted: 3, waiting: 0}

- name: children are removed before their parents, and no cascade is set off
  targets: db
  job: {tables: {parent: {mode: mirror}, child: {mode: mirror}}}
  steps:
    - source: |
        CREATE TABLE parent (id INTEGER PRIMARY KEY, v INTEGER);
        CREATE TABLE child (id INTEGER PRIMARY KEY, p INTEGER);
        INSERT INTO parent VALUES (1, 1), (2, 2);
        INSERT INTO child VALUES (1, 1), (2, 2), (3, 1)
    - target: |
        CREATE TABLE parent (id INTEGER PRIMARY KEY, v INTEGER);
        CREATE TABLE child (id INTEGER PRIMARY KEY, p INTEGER, FOREIGN KEY (p) REFERENCES parent (id) ON DELETE CASCADE)
    - run: {}
    - source: |
        DELETE FROM parent WHERE id = 1;
        INSERT INTO parent VALUES (3, 3);
        UPDATE parent SET v = 20 WHERE id = 2;
        DELETE FROM child WHERE id = 1;
        UPDATE child SET p = 3 WHERE id = 3
    - run: {inserted: 1, updated: 1, deleted: 1}
    - rows: {"parent(id, v)": [2|20, 3|3], "child(id, p)": [2|2, 3|3]}
    - source: DELETE FROM parent WHERE id = 2
    - run: {command: run --table parent, exit: 1, says: [child, id = 2]}
    - rows: {"child(id, p)": [2|2, 3|3]}

- name: a table that refers to itself loads and shrinks in any order
  targets: db
  job: {tables: {t: {mode: mirror}}}
  steps:
    - source: |
        CREATE TABLE t (id INTEGER PRIMARY KEY, boss INTEGER);
        INSERT INTO t VALUES (1, 2), (2, 3), (3, NULL), (4, 2)
    - target: CREATE TABLE t (id INTEGER PRIMARY KEY, boss INTEGER, FOREIGN KEY (boss) REFERENCES t (id))
    - run: {inserted: 4}
    - source: |
        DELETE FROM t WHERE id IN (1, 2);
        INSERT INTO t VALUES (5, 3);
        UPDATE t SET boss = 5 WHERE id = 4
    - run: {inserted: 1, updated: 1, deleted: 2}

- name: a value that would be rounded is a broken row
  sources: postgres
  targets: server
  job: {tables: {t: {mode: merge, on_error: reject}}}
  steps:
    - source: |
        CREATE TABLE t (id INTEGER PRIMARY KEY, n NUMERIC(9, 4), day TIMESTAMP);
        INSERT INTO t VALUES (1, 1.25, '2024-01-01'), (2, 1.255, '2024-01-01'), (3, 1, '2024-01-01 10:00:00')
    - target: CREATE TABLE t (id INTEGER PRIMARY KEY, n NUMERIC(9, 2), day DATE)
    - run: {inserted: 1, rejected: 2}
    - rows: {"e$_t(id, n, err_check)": [2|1.255|fits(n), 3|1|fits(day)]}

- name: an enum's labels, a domain's check and JSON's syntax are checks too
  sources: sqlite
  targets: postgres
  job: {tables: {t: {mode: merge, on_error: reject}}}
  steps:
    - source: |
        CREATE TABLE t (id INTEGER PRIMARY KEY, m TEXT, s INTEGER, j TEXT);
        INSERT INTO t VALUES (1, 'ok', 1, '{"b":1}'), (2, 'odd', 1, NULL), (3, 'ok', 10, NULL), (4, 'ok', 1, '{')
    - target: |
        CREATE TYPE mood AS ENUM ('ok');
        CREATE DOMAIN small AS INTEGER CHECK (VALUE < 10);
        CREATE TABLE t (id INTEGER PRIMARY KEY, m mood, s small, j jsonb)
    - run: {inserted: 1, rejected: 3}
    - run: {inserted: 0, updated: 0, waiting: 3}

- name: a value that not even the error table can hold is not recycled as something else
  sources: sqlite
  targets: postgres
  job: {tables: {t: {mode: merge, cursor: id, on_error: recycle}}}
  steps:
    - source: |
        CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT);
        INSERT INTO t VALUES (1, 'a' || char(0)), (2, 'b')
    - run: {inserted: 1, rejected: 1}
    - run: {inserted: 0, waiting: 1}
    - target: UPDATE "e$_t" SET v = 'a'
    - run: {inserted: 1, waiting: 0}

- name: rows with no key are listed once each, and a mirror forgets those that the source lost
  job:
    defaults: {from: t, on_error: reject, checks: [{condition: n >= 0}]}
    tables: {log: {mode: append, cursor: day}, copy: {}}
  steps:
    - source: |
        CREATE TABLE t (n INTEGER, day DATE);
        INSERT INTO t VALUES (1, '2024-01-01'), (-1, '2024-01-01'), (-1, '2024-01-01')
    - run: {inserted: 1, rejected: 2}
    - run: {inserted: 0, waiting: 2}
    - source: DELETE FROM t WHERE n < 0
    - run: {}
    - rows: {"e$_log(n)": [-1, -1], "e$_copy(n)": []}

- name: a full load keeps the good version of a row that is now broken
  job: {tables: {t: {mode: full, on_error: reject, max_errors: 50%, checks: [{condition: n >= 0}]}}}
  steps:
    - source: |
        CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER);
        INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)
    - run: {}
    - source: UPDATE t SET n = -1 WHERE id = 1
    - run: {rejected: 1}
    - run: {command: status, waiting: 1}
    - rows: {"t(id, n)": [1|1, 2|2, 3|3]}
    - source: UPDATE t SET n = -1 WHERE id = 2
    - run: {exit: 1, says: [max_errors]}

- name: long names keep their error tables apart
  sources: sqlite
  job:
    defaults: {from: t, mode: merge, on_error: reject}
    tables:
      a_table_with_a_name_that_is_about_as_long_as_postgres_allows_01: {checks: [{condition: id = 1}]}
      a_table_with_a_name_that_is_about_as_long_as_postgres_allows_02: {checks: [{condition: id > 1}]}
  steps:
    - source: |
        CREATE TABLE t (id INTEGER PRIMARY KEY);
        INSERT INTO t VALUES (1), (2), (3)
    - run: {}
    - run: {waiting: 2}

- name: errors as CSV runs no cell as a formula
  sources: sqlite
  job: {tables: {t: {mode: merge, on_error: reject, checks: [{condition: n >= 0}]}}}
  steps:
    - source: |
        CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT, n INTEGER);
        INSERT INTO t VALUES (1, '=1+1', -5), (2, 'a;@b', -6)
    - run: {}
    - run: {command: errors --csv, says: ["t,1,'=1+1,-5", "a;'@b"]}
    - run: {command: errors --csv highwater.yaml, says: ["t,1,'=1+1,-5"]}

- name: an update does not have SQLite replace the row that is in its way
  sources: sqlite
  targets: sqlite odbc-sqlite
  job: {tables: {t: {mode: merge, cursor: step}}}
  steps:
    - source: |
        CREATE TABLE t (id INTEGER PRIMARY KEY, email TEXT, step INTEGER);
        INSERT INTO t VALUES (1, 'a', 1), (2, 'b', 2)
    - target: CREATE TABLE t (id INTEGER PRIMARY KEY, email TEXT, step INTEGER, tenant INTEGER DEFAULT 1, UNIQUE (email, tenant) ON CONFLICT REPLACE)
    - run: {}
    - source: UPDATE t SET email = 'a', step = 3 WHERE id = 2
    - run: {exit: 1}
    - rows: {"t(id, email)": [1|a, 2|b]}

- name: two instants of an hour that comes twice do not become one key
  sources: postgres
  targets: postgres
  job: {timezone: Europe/Madrid, tables: {t: {mode: merge}}}
  steps:
    - source: |
        CREATE TABLE t (at timestamptz PRIMARY KEY, v INTEGER);
        INSERT INTO t VALUES ('2024-10-27 02:30+02', 1)
    - target: CREATE TABLE t (at timestamp PRIMARY KEY, v INTEGER)
    - run: {inserted: 1}
    - source: INSERT INTO t VALUES ('2024-10-27 02:30+01', 2)
    - run: {exit: 1, says: ["fits(at)"]}
    - rows: {"t(v)": [1]}
