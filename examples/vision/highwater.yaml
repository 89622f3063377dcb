source: sqlite:source.db
target: sqlite:target.db
tables:
  # Normal incremental
  visits: {mode: append, cursor: visited_at}
  # Window, current period
  sales: {mode: window, cursor: sold_on, window: {current: month}}
  # Last changes: a row that arrives with _delete set is removed
  tickets: {mode: merge, key: id, cursor: changed_at}
