source: sqlite:source.db
target: sqlite:target.db
tables:
  # Is Incremental, with a refresh period of 8 days, CI and SI
  fact_sales:
    from: sales
    mode: window
    cursor: sold_on
    window: {behind_max: 8 days}
    indexes: [clustered, secondary]
  # Is Incremental off, with the same period
  recent_sales: {from: sales, mode: window, cursor: sold_on, window: {behind_max: 8 days}, keep_older: false}
