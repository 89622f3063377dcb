# What happens to the target table itself: reloads, changing columns, tags and guards.

- name: a reload keeps grants, indexes and the comment
  targets: postgres
  job: {tables: {t: {mode: full}}}
  steps:
    - source: |
        CREATE TABLE t (id INTEGER PRIMARY KEY, v VARCHAR(9));
        INSERT INTO t VALUES (1, 'a')
    - run: {}
    - target: |
        GRANT SELECT ON t TO pg_monitor;
        CREATE INDEX mine ON t (lower(v)) WHERE id > 0;
        COMMENT ON TABLE t IS 'it''s ours'
    - run: {inserted: 1, deleted: 1}
    - run: {inserted: 1, deleted: 1}
    - ask:
        SELECT indexname FROM pg_indexes WHERE tablename = 't': [mine, t_pkey]
        SELECT has_table_privilege('pg_monitor', 't', 'SELECT'), obj_description('t'::regclass): [1|it's ours]

- name: a reload keeps a column that only the target has, and its indexes
  targets: db
  job: {tables: {t: {mode: full}}}
  steps:
    - source: |
        CREATE TABLE t (id INTEGER PRIMARY KEY, v INTEGER);
        INSERT INTO t VALUES (1, 1), (2, 2)
    - run: {}
    - target: CREATE INDEX mine ON t (v)
    - run: {}
    - target: |
        ALTER TABLE t ADD COLUMN note VARCHAR(9);
        UPDATE t SET note = 'mine'
    - source: UPDATE t SET v = v + 1
    - run: {}
    - rows: {"t(id, v, note)": [1|2|mine, 2|3|mine]}

- name: mirror follows added and dropped columns
  job: {tables: {t: {}}}
  steps:
    - source: |
        CREATE TABLE t (id INTEGER PRIMARY KEY, a INTEGER);
        INSERT INTO t VALUES (1, 1)
    - run: {}
    - source: |
        ALTER TABLE t DROP COLUMN a;
        ALTER TABLE t ADD COLUMN b VARCHAR(9) DEFAULT 'x'
    - run: {updated: 1}
    - columns: {t: [id, b]}
    - rows: {"t(id, b)": [1|x]}

- name: new_columns add fills old rows in append without changing the rest, with a key or without
  job:
    defaults: {mode: append, cursor: id, new_columns: add}
    tables: {keyed: {from: t}, keyless: {query: SELECT * FROM t WHERE id < 3}}
  steps:
    - source: |
        CREATE TABLE t (id INTEGER PRIMARY KEY, v VARCHAR(9));
        INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c')
    - run: {}
    - source: |
        ALTER TABLE t ADD COLUMN colour VARCHAR(9) DEFAULT 'red';
        UPDATE t SET v = 'changed' WHERE id = 3
    - run: {inserted: 0}
    - rows: {"keyed(id, v, colour)": [1|a|red, 2|b|red, 3|c|red], "keyless(id, v, colour)": [1|a|red, 2|b|red]}

- name: an excluded column that the target still holds is reported on every run
  job: {tables: {t: {mode: merge}}}
  steps:
    - source: |
        CREATE TABLE t (id INTEGER PRIMARY KEY, secret VARCHAR(9));
        INSERT INTO t VALUES (1, 's')
    - run: {}
    - job: {tables: {t: {mode: merge, exclude: [secret]}}}
    - run: {says: [secret]}
    - run: {says: [secret]}
    - job: {tables: {t: {mode: merge, exclude: [secrit]}}}
    - run: {exit: 1, says: [secrit, "`secret`"]}

- name: a source type that no longer fits is refused until a full refresh
  sources: postgres
  job: {tables: {t: {mode: merge, cursor: id}}}
  steps:
    - source: |
        CREATE TABLE t (id INTEGER PRIMARY KEY, v INTEGER);
        INSERT INTO t VALUES (1, 1)
    - run: {}
    - source: ALTER TABLE t ALTER v TYPE DATE USING date '2024-01-01'
    - run: {exit: 1, says: ["`v`", --full-refresh]}
    - run: {command: run --full-refresh}
    - rows: {"t(id, v)": [1|2024-01-01]}

- name: a SQLite column that turns loose far into the table widens the target's
  sources: sqlite
  job: {tables: {t: {mode: append, cursor: id}}}
  steps:
    - source: |
        CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER);
        INSERT INTO t WITH RECURSIVE c (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM c WHERE i < 300) SELECT i, i FROM c
    - run: {}
    - source: INSERT INTO t VALUES (301, 'n/a')
    - run: {inserted: 1}
    - run: {command: verify}

- name: an index that cannot be translated is reported
  sources: postgres
  targets: sqlite
  job: {tables: {t: {mode: full, indexes: [secondary]}}}
  steps:
    - source: |
        CREATE TABLE t (id INTEGER, v TEXT);
        CREATE INDEX lowered ON t (lower(v));
        CREATE INDEX plain ON t (v DESC)
    - run: {says: [lowered]}
    - ask: {SELECT count(*) FROM sqlite_schema WHERE sql LIKE '%("v" DESC)': [1]}

- name: user types are created in the target, and an enum's new label follows
  sources: postgres
  targets: postgres
  job: {tables: {t: {}}}
  steps:
    - source: |
        CREATE SCHEMA kinds;
        CREATE TYPE kinds.mood AS ENUM ('ok');
        CREATE TYPE spot AS (x INTEGER, m kinds.mood);
        CREATE TABLE t (id INTEGER PRIMARY KEY, m kinds.mood, ms kinds.mood[], s spot, r tstzrange);
        INSERT INTO t VALUES (1, 'ok', '{ok}', '(1,ok)', '[2024-01-01,)')
    - run: {}
    - source: ALTER TYPE kinds.mood ADD VALUE 'bad' BEFORE 'ok'
    - source: INSERT INTO t VALUES (2, 'bad', '{bad,NULL}', '(,)', 'empty')
    - run: {inserted: 1, unchanged: 1}
    - same: SELECT t::text, enum_range(m)::text FROM t

- name: tags keep each source's resume point, window and verify apart
  job:
    tables: {all: {from: a, mode: window, cursor: id, window: {behind_max: 5}, tag: {shop: "01"}}}
  steps:
    - source: |
        CREATE TABLE a (id INTEGER);
        CREATE TABLE b (id INTEGER);
        INSERT INTO a VALUES (1), (100);
        INSERT INTO b VALUES (1)
    - run: {}
    - job: {tables: {all: {from: b, mode: window, cursor: id, window: {behind_max: 5}, tag: {shop: "02"}}}}
    - run: {inserted: 1}
    - source: UPDATE b SET id = 2
    - run: {inserted: 1, deleted: 1}
    - run: {command: verify}
    - job: {tables: {all: {from: a}}}
    - run: {exit: 1, says: [tag]}
    - rows: {"all(shop, id)": [01|1, 01|100, 02|2]}

- name: --new-source reads the new one whole
  job: {tables: {t: {from: a, mode: merge, cursor: id}}}
  steps:
    - source: |
        CREATE TABLE a (id INTEGER PRIMARY KEY);
        CREATE TABLE b (id INTEGER PRIMARY KEY);
        INSERT INTO a VALUES (9);
        INSERT INTO b VALUES (1)
    - run: {}
    - job: {tables: {t: {from: b, mode: merge, cursor: id}}}
    - run: {command: run --new-source, inserted: 1}
    - run: {}

- name: the guard on deletes covers mirror, refresh and an empty source in full
  job: {tables: {t: {}, whole: {from: t, mode: full}}}
  steps:
    - source: |
        CREATE TABLE t (id INTEGER PRIMARY KEY);
        INSERT INTO t WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 400) SELECT i FROM n
    - run: {}
    - source: DELETE FROM t WHERE id > 150
    - run: {command: run --table whole}
    - run: {command: run --table t, exit: 1, says: [250 of]}
    - run: {command: run --table t --full-refresh, exit: 1, says: [--allow-mass-delete]}
    - job: {tables: {t: {max_deletes: 70%}, whole: {from: t, mode: full}}}
    - run: {deleted: 250}
    - source: DELETE FROM t
    - run: {command: run --table whole, exit: 1}

- name: a table that was put in the place of ours has no last run
  targets: db
  job: {tables: {t: {mode: merge, cursor: ts, since: last_run}}}
  steps:
    - source: |
        CREATE TABLE t (id INTEGER PRIMARY KEY, ts TIMESTAMP);
        INSERT INTO t VALUES (1, '2024-01-01 00:00:00'), (2, '2024-01-02 00:00:00')
    - run: {}
    - target: |
        DROP TABLE t;
        CREATE TABLE t (id INTEGER PRIMARY KEY, ts TIMESTAMP);
        INSERT INTO t VALUES (1, '2024-01-01 00:00:00')
    - run: {inserted: 1}

- name: verify names the columns that differ, and judges append and window by what they keep
  job:
    defaults: {from: t, cursor: id}
    tables: {merged: {mode: merge}, added: {mode: append}, recent: {mode: window, window: {behind_max: 1}}}
  steps:
    - source: |
        CREATE TABLE t (id INTEGER PRIMARY KEY, colour VARCHAR(9), size INTEGER);
        INSERT INTO t VALUES (10, 'red', 1), (20, 'red', 1), (30, 'red', 1)
    - run: {}
    - source: |
        UPDATE t SET colour = 'Red' WHERE id = 10;
        DELETE FROM t WHERE id = 20
    - run: {command: verify --table merged, exit: 1, says: [id = 10, colour], hides: [size]}
    - run: {command: verify --table added --table recent}
    - source: INSERT INTO t VALUES (5, 'blue', 1)
    - run: {command: verify --table added, exit: 1, says: [id = 5]}
    - run: {command: verify --repair}
    - rows: {"added(id, colour)": [5|blue, 10|red, 20|red, 30|red], "recent(id, colour)": [5|blue, 10|red, 20|red, 30|red]}

- name: a loaded dataset is a source too, with a filter and a cursor
  sources: sqlite
  targets: sqlite
  job: {target: "parquet:lake", tables: {t: {}}}
  steps:
    - source: |
        CREATE TABLE t (id INTEGER PRIMARY KEY, price DECIMAL(9,2), ts TIMESTAMP);
        INSERT INTO t VALUES (1, 5, '2024-01-01 00:00:00'), (2, 20.5, '2024-01-02 00:00:00')
    - run: {}
    - job: {source: "parquet:lake", tables: {t: {mode: merge, cursor: ts, where: price > 10}}}
    - run: {inserted: 1}
    - run: {command: sync source.db lake/t.parquet --table t --mode full}
    - run: {read: 1, unchanged: 1}
    - rows: {"t(id, price, ts)": [2|20.5|2024-01-02 00:00:00]}

- name: a job's URLs come from a .env, and its mistakes point at their line
  sources: sqlite
  targets: sqlite
  job: {source: "${SHOP}", tables: {t: {}}}
  steps:
    - source: CREATE TABLE t (id INTEGER)
    - write: {.env: "SHOP=source.db\n"}
    - run: {}
    - run: {command: run --table u, exit: 2, says: ["`u`"]}
    - run: {command: status --max-age 1h}
    - run: {command: status --max-age 1h, now: "2999-01-01", exit: 1}
    - write: {other.yaml: "source: postgres://app:hunter2@db/shop\ntarget: x.db\ntables:\n  t:\n    cursor: id\n"}
    - run: {command: run other.yaml, exit: 2, says: [line 5, "mode: append"], hides: [hunter2]}
    - write: {other.yaml: "source: postgres://app:hunter2@db/shop\ntarget: [\n"}
    - run: {command: run other.yaml, exit: 2, says: [line 2], hides: [hunter2]}

- name: one SQLite file can be both ends
  sources: sqlite
  targets: sqlite
  job: {source: source.db, target: source.db, tables: {copy: {from: t}}}
  steps:
    - source: |
        CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT);
        INSERT INTO t WITH RECURSIVE c (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM c WHERE i < 20000) SELECT i, hex(randomblob(400)) FROM c
    - run: {inserted: 20000}
    - run: {unchanged: 20000}

- name: the demo runs, twice
  sources: sqlite
  targets: sqlite
  job: {tables: {t: {}}}
  steps:
    - run: {command: demo, says: [1 rejected]}
    - run: {command: demo}
    - run: {command: demo ., exit: 1, says: [another folder]}

- name: a removal that waits for a child is carried out though the table is fresh by then
  targets: db
  job: {tables: {parent: {mode: full, stale_after: 1 day}, child: {mode: mirror}}}
  steps:
    - source: |
        CREATE TABLE parent (id INTEGER PRIMARY KEY);
        CREATE TABLE child (id INTEGER PRIMARY KEY, p INTEGER);
        INSERT INTO parent VALUES (1), (2);
        INSERT INTO child VALUES (1, 1), (2, 2)
    - target: |
        CREATE TABLE parent (id INTEGER PRIMARY KEY);
        CREATE TABLE child (id INTEGER PRIMARY KEY, p INTEGER, FOREIGN KEY (p) REFERENCES parent (id))
    - run: {now: "2024-01-01 00:00:00"}
    - source: |
        DELETE FROM parent WHERE id = 1;
        DELETE FROM child WHERE p = 1
    - run: {now: "2024-01-03 00:00:00", status: ok}
    - rows: {"parent(id)": [2]}

- name: a dotted name does not stand for the file that it starts with
  sources: sqlite
  targets: sqlite
  job: {target: "parquet:lake", tables: {t: {}}}
  steps:
    - source: |
        CREATE TABLE t (id INTEGER PRIMARY KEY);
        INSERT INTO t VALUES (1)
    - run: {}
    - job: {source: "parquet:lake", tables: {copy: {from: t.archive}}}
    - run: {exit: 1, says: ["no table `t.archive`"]}
    - job: {source: "parquet:lake", tables: {copy: {from: t.parquet}}}
    - run: {inserted: 1}
