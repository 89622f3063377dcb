# What is particular to QVD, whose only types are numbers and text.

- name: every type is exact, and an idle run sees no change
  sources: postgres
  targets: qvd
  job: {tables: {t: {mode: merge}}}
  steps:
    - source: |
        CREATE TABLE t (id BIGINT PRIMARY KEY, n NUMERIC(38, 10), f FLOAT8, r REAL, ok BOOLEAN,
          ts TIMESTAMP, z timestamptz, d DATE, h TIME, u UUID, b BYTEA, j JSONB, code CHAR(4));
        INSERT INTO t VALUES
          (9007199254740993, 1234567890123456789012345678.0123456789, 0.30000000000000004, 0.1, TRUE,
            '2024-10-27 02:30:00.000001', '2024-03-31 01:30:00+02', '1800-12-31', '24:00:00',
            'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '\x00ff', '[1]', '007'),
          (5000000000, -0.01233, 'NaN', '-Infinity', FALSE,
            '9999-12-31 23:59:59.999999', '1969-12-31 23:59:59.999999+00', 'infinity', '00:00:00.000001', NULL, '', 'null', ''),
          (-1, 'NaN', 1e300, 2, NULL, '9999-12-31 23:59:59', '-infinity', '9999-12-31', NULL, NULL, NULL, NULL, NULL)
    - run: {inserted: 3, env: {TZ: Europe/Berlin}}
    - run: {updated: 0, unchanged: 3}
    - run: {command: verify}
    - rows:
        t(id, n, r, ok, u, b, j, code):
          - '9007199254740993|1234567890123456789012345678.0123456789|0.1|1|a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11|\x00ff|[1]|007 '
          - '5000000000|-0.01233|-Infinity|0|NULL|\x|null|    '
          - -1|NaN|2|NULL|NULL|NULL|NULL|NULL
        t(ts, z, d, h):
          - 2024-10-27 02:30:00.000001|2024-03-30 23:30:00|1800-12-31|24:00:00
          - 9999-12-31 23:59:59.999999|1969-12-31 23:59:59.999999|infinity|00:00:00.000001
          - 9999-12-31 23:59:59|-infinity|9999-12-31|NULL

- name: a column that widens is written anew, and the others stay
  sources: postgres
  targets: qvd
  job: {tables: {t: {mode: append, cursor: id}}}
  steps:
    - source: |
        CREATE TABLE t (id INTEGER PRIMARY KEY, at DATE, price NUMERIC(6, 2), kept TEXT);
        INSERT INTO t VALUES (1, '2024-01-01', 10.50, 'a'), (2, NULL, NULL, NULL)
    - run: {}
    - source: |
        ALTER TABLE t ALTER at TYPE TIMESTAMP, ALTER price TYPE TEXT;
        INSERT INTO t VALUES (3, '2024-01-01 10:00:00', 'free', 'a')
    - run: {inserted: 1}
    - run: {command: verify}
    - rows: {"t(id, at, price, kept)": ["1|2024-01-01 00:00:00|10.50|a", 2|NULL|NULL|NULL, "3|2024-01-01 10:00:00|free|a"]}

- name: a NUL character makes a broken row
  sources: sqlite
  targets: qvd
  job: {tables: {t: {mode: merge}}}
  steps:
    - source: |
        CREATE TABLE t (id INTEGER PRIMARY KEY, remark TEXT);
        INSERT INTO t VALUES (1, 'fine'), (4711, 'a' || char(0) || 'b')
    - run: {exit: 1, says: ["4711", remark]}
    - job: {tables: {t: {mode: merge, on_error: reject}}}
    - run: {inserted: 1, rejected: 1}
    - rows: {"e$_t(id, remark)": [4711|a␀b]}

- name: names and state that XML would trip over
  sources: sqlite
  targets: qvd
  job: {tables: {t: {mode: merge, cursor: k}}}
  steps:
    - source: |
        CREATE TABLE t (k TEXT PRIMARY KEY, " <a> & b " TEXT);
        INSERT INTO t VALUES ('</Lineage>]]>' || char(1, 13, 65535), 'x')
    - run: {inserted: 1}
    - run: {inserted: 0, unchanged: 1}
    - columns: {t: [k, " <a> & b "]}

- name: a removed value does not linger in the file
  sources: sqlite
  targets: qvd
  job: {tables: {t: {}}}
  steps:
    - source: |
        CREATE TABLE t (id INTEGER PRIMARY KEY, email TEXT);
        INSERT INTO t VALUES (1, 'stays@example.com'), (2, 'leaves@example.com')
    - run: {}
    - source: DELETE FROM t WHERE id = 2
    - run: {deleted: 1}
    - shell: grep -q stays@ target/t.qvd && ! grep -q leaves@ target/t.qvd
