source: sqlite:source.db
target: sqlite:target.db
tables:
  products:
    mode: merge
    key: id
    query: SELECT p.id, p.name, c.name AS category FROM products p JOIN categories c ON c.id = p.category_id
    delta:
      keys: SELECT id FROM products WHERE modified > '${dih.last_index_time}'
      rows: >
        SELECT p.id, p.name, c.name AS category FROM products p JOIN categories c ON c.id = p.category_id
        WHERE p.id = '${dih.delta.id}'
    deletes: {query: "SELECT id FROM removed WHERE removed_at > '${dih.last_index_time}'"}
