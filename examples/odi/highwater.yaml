source: sqlite:source.db
target: sqlite:target.db
tables:
  cities: {}
  customers:
    mode: merge
    key: id
    cursor: updated_at
    on_error: recycle
    max_errors: 100
    checks:
      - {not_null: [email]}
      - {unique: [email]}
      - {references: "cities(id)", columns: [city_id]}
      - {condition: age >= 18, name: adult}
