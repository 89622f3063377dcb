# Between two PostgreSQLs, mirror fetches only the rows that were written, unless that cannot be told for certain.

- name: only touched rows are read, whichever end touched them
  sources: postgres
  targets: postgres
  job: {tables: {t: {}}}
  steps:
    - source: |
        CREATE TABLE t (id INTEGER PRIMARY KEY, v INTEGER);
        INSERT INTO t SELECT n, n FROM generate_series(1, 20) n
    - run: {inserted: 20}
    - source: |
        UPDATE t SET v = 0 WHERE id = 1;
        DELETE FROM t WHERE id = 2;
        INSERT INTO t VALUES (21, 21)
    - target: |
        UPDATE t SET v = 0 WHERE id = 3;
        DELETE FROM t WHERE id = 4;
        INSERT INTO t VALUES (22, 22)
    - run: {command: plan, says: [xmin]}
    - run: {inserted: 2, updated: 2, deleted: 2, unchanged: 16}
    - same: TABLE t

- name: a change that was uncommitted during a run is found by the next
  sources: postgres
  targets: postgres
  job: {tables: {t: {}}}
  steps:
    - source: |
        CREATE TABLE t (id INTEGER PRIMARY KEY, v INTEGER);
        INSERT INTO t VALUES (1, 1), (2, 2)
    - other: |
        BEGIN;
        SAVEPOINT inner_one;
        UPDATE t SET v = 0 WHERE id = 1
    - source: UPDATE t SET v = 0 WHERE id = 2
    - run: {}
    - run: {updated: 0}
    - other: COMMIT
    - source: VACUUM FREEZE t
    - run: {updated: 1}

- name: changes that leave no trace in the rows bring the plain comparison back
  sources: postgres
  targets: postgres
  job: {tables: {t: {}}}
  steps:
    - source: |
        CREATE TABLE t (id INTEGER PRIMARY KEY, a INTEGER, b INTEGER);
        INSERT INTO t VALUES (1, 1, 2)
    - run: {}
    - source: ALTER TABLE t DROP b, ADD b INTEGER DEFAULT 3
    - run: {updated: 1}
    - source: |
        ALTER TABLE t RENAME a TO c;
        ALTER TABLE t RENAME b TO a;
        ALTER TABLE t RENAME c TO b
    - run: {updated: 1}
    - target: ALTER TABLE t DROP b, ADD b INTEGER DEFAULT 9
    - run: {updated: 1}
    - source: |
        CREATE TABLE older (id INTEGER PRIMARY KEY, a INTEGER, b INTEGER);
        INSERT INTO older VALUES (1, 7, 7)
    - run: {}
    - source: |
        DROP TABLE t;
        ALTER TABLE older RENAME TO t
    - run: {updated: 1}
    - job: {tables: {t: {rename: {a: b, b: a}}}}
    - source: VACUUM FULL t
    - run: {command: plan, hides: [xmin]}

- name: a partition that is attached, a view and a renamed label are compared plainly
  sources: postgres
  targets: postgres
  job: {tables: {parted: {}, viewed: {key: id}, labelled: {}}}
  steps:
    - source: |
        CREATE TABLE parted (id INTEGER PRIMARY KEY, v INTEGER) PARTITION BY LIST (id);
        CREATE TABLE first PARTITION OF parted DEFAULT;
        CREATE TABLE second (id INTEGER PRIMARY KEY, v INTEGER);
        INSERT INTO parted VALUES (1, 1);
        INSERT INTO second VALUES (1, 2);
        CREATE VIEW viewed AS TABLE parted;
        CREATE TYPE mood AS ENUM ('ok');
        CREATE TABLE labelled (id INTEGER PRIMARY KEY, m mood);
        INSERT INTO labelled VALUES (1, 'ok')
    - run: {}
    - source: |
        DROP TABLE first;
        ALTER TABLE parted ATTACH PARTITION second DEFAULT;
        ALTER TYPE mood RENAME VALUE 'ok' TO 'fine'
    - run: {}
    - rows: {"parted(v)": [2], "viewed(v)": [2], "labelled(m)": [fine]}
