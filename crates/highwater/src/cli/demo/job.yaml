# Written by `highwater demo`, which overwrites it.
source: sqlite:shop.db
target: sqlite:warehouse.db

tables:
  # mirror, the default: finds inserts, updates and deletes with no cursor.
  customers: {}

  # full: replaces the table on every run.
  countries: {mode: full}

  # append: reads from the highest id on, and never changes a row.
  page_views: {mode: append, cursor: id}

  # merge: reads what changed since the last run, and finds deleted keys.
  # An order that fails a check waits in e$_orders, and is tried again on each run.
  orders:
    mode: merge
    cursor: updated_at
    deletes: missing
    on_error: recycle
    checks:
      - {references: "customers(id)", columns: [customer_id]}
      - {condition: amount >= 0, name: not_negative}

  # window: makes the last week equal to the source, and leaves older rows alone.
  ledger: {mode: window, cursor: booked_on, window: {exact: 7 days}}
