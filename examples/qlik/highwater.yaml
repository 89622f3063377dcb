source: sqlite:source.db
target: parquet:target
tables:
  # Insert, update and delete
  orders:
    mode: merge
    key: id
    query: >
      SELECT id, amount, modified FROM orders
      WHERE modified >= #$(LastExecTime)# AND modified < #$(ThisExecTime)#
    deletes: {missing_from: SELECT id FROM orders}
  # Buffer (stale after 7 days)
  regions: {mode: full, stale_after: 7 days}
