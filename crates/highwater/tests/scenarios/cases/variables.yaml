# Variables in hand-written SQL, and where the resume point lies.

- name: a hand-written comparison takes in ties and NULL cursors
  rereads: odbc
  job: {tables: {t: {mode: merge, key: id, cursor: n, query: "SELECT t.id, t.n FROM t WHERE t.n > $last_value$ AND t.id > 0"}}}
  steps:
    - source: |
        CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER);
        INSERT INTO t VALUES (1, 1), (2, 5), (3, NULL)
    - run: {inserted: 3}
    - source: INSERT INTO t VALUES (4, 5), (5, NULL), (-1, NULL)
    - run: {inserted: 2, read: 4}

- name: a bound on the left of the comparison, and one inside a cast
  except: mysql odbc-mariadb
  job:
    tables:
      mirrored: {mode: append, cursor: n, query: "SELECT v, n FROM t WHERE $last_value$ < n"}
      wrapped: {mode: append, cursor: n, query: "SELECT v, n FROM t WHERE n > CAST('$last_value$' AS NUMERIC)"}
  steps:
    - source: |
        CREATE TABLE t (v VARCHAR(9), n INTEGER);
        INSERT INTO t VALUES ('a', 1)
    - run: {}
    - source: INSERT INTO t VALUES ('b', 1)
    - run: {}
    - rows: {"mirrored(v)": [a, b], "wrapped(v)": [a, b]}

- name: a query that looks further back than the resume point doubles no row
  job: {tables: {t: {mode: append, cursor: n, query: "SELECT v, n FROM t WHERE n >= $last_value$ - 5"}}}
  steps:
    - source: |
        CREATE TABLE t (v VARCHAR(9), n INTEGER);
        INSERT INTO t VALUES ('a', 1), ('b', 7), ('c', 10)
    - run: {inserted: 3}
    - source: INSERT INTO t VALUES ('backdated', 6)
    - run: {inserted: 1}
    - rows: {"t(v)": [a, b, c, backdated]}

- name: $condition$ on an aggregate, in a union and in a common table expression
  job:
    defaults: {mode: merge, key: g, cursor: top}
    tables:
      grouped: {query: "SELECT g, MAX(n) AS top, COUNT(*) AS c FROM t WHERE $condition$ GROUP BY g"}
      joined: {query: "SELECT g, n AS top FROM t WHERE g = 1 AND $condition$ UNION ALL SELECT g, n FROM t WHERE g <> 1 AND $condition$"}
      named: {query: "WITH w AS (SELECT * FROM t WHERE $condition$) SELECT g, n AS top FROM w"}
  steps:
    - source: |
        CREATE TABLE t (g INTEGER, n INTEGER);
        INSERT INTO t VALUES (1, 1), (1, 2), (2, 3)
    - run: {}
    - source: INSERT INTO t VALUES (1, 4)
    - run: {read_at_most: 2}
    - rows: {"grouped(g, top, c)": [1|4|3, 2|3|1], "joined(g, top)": [1|4, 2|3], "named(g, top)": [1|4, 2|3]}

- name: a text cursor with a quote in it stays a value
  rereads: odbc
  job: {tables: {t: {mode: append, cursor: code, query: "SELECT code FROM t WHERE code > '$last_value$' /* $last_value$ */"}}}
  steps:
    - source: |
        CREATE TABLE t (code VARCHAR(20));
        INSERT INTO t VALUES ('a'), ('b'' OR ''x\')
    - run: {inserted: 2}
    - source: INSERT INTO t VALUES ('c')
    - run: {inserted: 1, read: 2}

- name: variables as a function's arguments and in arithmetic
  sources: postgres
  job:
    defaults: {mode: merge, key: id, cursor: ts}
    tables:
      called: {query: "SELECT * FROM changed($last_value$)"}
      by_run: {query: "SELECT * FROM changed($last_run$) WHERE ts < $this_run$"}
      earlier: {query: "SELECT * FROM t WHERE ts > date_trunc('day', $last_value$) - interval '1 day'"}
  steps:
    - source: |
        CREATE TABLE t (id INTEGER PRIMARY KEY, ts TIMESTAMP);
        CREATE FUNCTION changed(since TIMESTAMP) RETURNS SETOF t LANGUAGE sql AS 'SELECT * FROM t WHERE ts >= since';
        INSERT INTO t VALUES (1, '2024-01-01'), (2, '2024-01-10')
    - run: {now: "2024-01-11", inserted: 2}
    - source: INSERT INTO t VALUES (3, '2024-01-12')
    - run: {now: "2024-01-13", inserted: 1, read: 2}
    - rows: {"by_run(id)": [1, 2, 3], "earlier(id)": [1, 2, 3]}

- name: the hour that the clocks repeat loses nothing
  job:
    timezone: Europe/Madrid
    defaults: {from: t, mode: merge, cursor: ts}
    tables: {by_value: {}, by_run: {since: last_run}}
  steps:
    - source: |
        CREATE TABLE t (id INTEGER PRIMARY KEY, ts TIMESTAMP);
        INSERT INTO t VALUES (1, '2024-10-27 02:40:00')
    - run: {now: "2024-10-27 02:50:00+02:00"}
    - source: INSERT INTO t VALUES (2, '2024-10-27 02:55:00'), (3, '2024-10-27 02:10:00')
    - run: {now: "2024-10-27 02:20:00+01:00"}
    - rows: {"by_value(id)": [1, 2, 3], "by_run(id)": [1, 2, 3]}

- name: a timestamp from the minute before the last run is read again
  job: {tables: {t: {mode: append, cursor: ts}}}
  steps:
    - source: |
        CREATE TABLE t (id INTEGER PRIMARY KEY, ts TIMESTAMP);
        INSERT INTO t VALUES (1, '2024-01-01 10:00:00'), (2, '2024-01-01 11:59:58')
    - run: {now: "2024-01-01 12:00:00"}
    - source: INSERT INTO t VALUES (3, '2024-01-01 11:59:30')
    - run: {now: "2024-01-01 13:00:00", inserted: 1, read: 2}

- name: --since says where to resume, and a changed cursor reads everything once
  rereads: odbc
  job: {tables: {t: {mode: merge, cursor: a}}}
  steps:
    - source: |
        CREATE TABLE t (id INTEGER PRIMARY KEY, v VARCHAR(9), a INTEGER, b INTEGER);
        INSERT INTO t VALUES (1, 'old', 1, 1), (2, 'old', 2, 2), (3, 'old', 3, 3)
    - run: {}
    - source: UPDATE t SET v = 'new'
    - run: {command: run --since soon, exit: 1, says: [soon]}
    - run: {command: run --since 2, updated: 2}
    - job: {tables: {t: {mode: merge, cursor: b}}}
    - run: {updated: 1}
    - run: {read: 1}

- name: max_hold stops waiting for a transaction, and says so
  sources: postgres
  targets: sqlite
  job: {tables: {t: {mode: append, cursor: id, max_hold: 1 hour}}}
  steps:
    - source: |
        CREATE TABLE t (id INTEGER PRIMARY KEY);
        INSERT INTO t VALUES (1), (2), (3)
    - other: BEGIN
    - run: {now: "2024-01-01 00:00:00"}
    - run: {now: "2024-01-01 00:30:00", read: 3, says: [transaction of process]}
    - run: {now: "2024-01-01 02:00:00", says: [max_hold]}
    - run: {now: "2024-01-01 03:00:00", read: 1}

- name: a sequence that hands out values out of order is warned of
  sources: postgres
  targets: sqlite
  job: {tables: {t: {mode: append, cursor: id}}}
  steps:
    - source: CREATE TABLE t (id INTEGER GENERATED ALWAYS AS IDENTITY (CACHE 20))
    - run: {says: [CACHE]}

- name: a delta by two columns, and one that has to run for each key
  job:
    defaults: {mode: merge}
    tables:
      pairs:
        from: t
        delta:
          keys: SELECT a, b FROM t WHERE changed > '${dataimporter.last_index_time}'
          rows: SELECT * FROM t WHERE a = ${dih.delta.a} AND b = '${dih.delta.B}'
      totals:
        key: a
        query: SELECT a, MAX(n) AS most FROM t GROUP BY a
        delta:
          keys: SELECT a FROM t WHERE changed > $last_run$
          rows: SELECT ${dih.delta.a} AS a, MAX(n) AS most FROM t WHERE a = ${dih.delta.a}
  steps:
    - source: |
        CREATE TABLE t (a INTEGER, b VARCHAR(9), n INTEGER, changed TIMESTAMP, PRIMARY KEY (a, b));
        INSERT INTO t VALUES (1, 'x', 1, '2024-01-01 00:00:00'), (1, 'y', 2, '2024-01-01 00:00:00'),
          (2, 'x', 3, '2024-01-01 00:00:00'), (2, 'y', 4, '2024-01-01 00:00:00')
    - run: {now: "2024-01-02"}
    - source: UPDATE t SET n = n * 10, changed = '2024-01-02 10:00:00' WHERE n IN (1, 4)
    - run: {now: "2024-01-03", read: 2, updated: 2}
    - rows: {"pairs(a, b, n)": [1|x|10, 1|y|2, 2|x|3, 2|y|40], "totals(a, most)": [1|10, 2|40]}

- name: queries with the wrong columns are refused before any row moves
  targets: sqlite
  job: {tables: {t: {mode: merge, deletes: {query: "SELECT id, v FROM t"}}}}
  steps:
    - source: |
        CREATE TABLE t (id INTEGER PRIMARY KEY, v INTEGER, ts TIMESTAMP);
        INSERT INTO t VALUES (1, 1, NULL)
    - run: {exit: 1, says: [deletes.query, 2 columns]}
    - job: {tables: {t: {mode: merge, delta: {keys: "SELECT v FROM t WHERE ts > $last_run$", rows: "SELECT * FROM t WHERE id = ${dih.delta.id}"}}}}
    - run: {exit: 1, says: [delta.keys, "`id`"]}
    - job: {tables: {t: {mode: merge, delta: {keys: "SELECT id FROM t WHERE ts > $last_run$", rows: "SELECT id FROM t WHERE id = ${dih.delta.id}"}}}}
    - run: {exit: 1, says: [delta.rows, "`v`"]}
    - job: {tables: {t: {mode: append, cursor: id, stale_after: 1 day}}}
    - run: {exit: 2, says: [stale_after, "mode: full"]}

- name: an outside program fills the window, and again after it failed
  sources: sqlite
  targets: sqlite
  job: {tables: {fact: {mode: window, cursor: id, window: {behind_max: 2}, procedure: [sh, fill.sh]}}}
  steps:
    - source: CREATE TABLE unused (id INTEGER)
    - target: |
        CREATE TABLE fact (id INTEGER);
        INSERT INTO fact VALUES (1), (2), (3), (4), (5)
    - write: {fill.sh: 'echo "from $HIGHWATER_WINDOW_START"; test -e works'}
    - run: {exit: 1, says: [from 3, sh]}
    - rows: {"fact(id)": [1, 2, 3]}
    - write: {works: ""}
    - run: {says: [from 3]}
    - rows: {"fact(id)": [1, 2, 3]}

- name: a row that changed after the run's start is not taken for a deleted one
  targets: db
  job: {tables: {t: {mode: merge, cursor: ts, since: last_run, deletes: missing}}}
  steps:
    - source: |
        CREATE TABLE t (id INTEGER PRIMARY KEY, ts TIMESTAMP);
        INSERT INTO t VALUES (1, '2024-01-01 00:00:00'), (2, '2024-01-03 00:00:00')
    - target: |
        CREATE TABLE t (id INTEGER PRIMARY KEY, ts TIMESTAMP);
        INSERT INTO t VALUES (2, '2024-01-01 00:00:00'), (3, '2024-01-01 00:00:00')
    - run: {now: "2024-01-02", inserted: 1, updated: 0, deleted: 1}

- name: a command lists every row where deletes are to be found
  sources: file
  targets: sqlite
  job: {tables: {t: {mode: merge, key: id, cursor: id, deletes: missing, command: [sh, -c, "echo id; seq ${HIGHWATER_LAST_VALUE:-1} 3"]}}}
  steps:
    - run: {inserted: 3}
    - run: {deleted: 0}

- name: verify accepts the earlier window that keep_older false leaves
  job: {tables: {t: {mode: window, cursor: id, window: {behind_max: 2}, keep_older: false}}}
  steps:
    - source: |
        CREATE TABLE t (id INTEGER PRIMARY KEY);
        INSERT INTO t VALUES (1), (2), (3), (4), (5)
    - run: {}
    - run: {command: verify}
    - source: DELETE FROM t WHERE id = 4
    - run: {command: verify, exit: 1}
