source: sqlite:source.db
target: sqlite:target.db
timeout: 10 minutes
schedule: "*/5 * * * *"    # only `serve` reads this
notify: {command: [sh, -c, cat >> alerts.jsonl], when: [failed, rejected]}
tables:
  orders: {}
