CREATE TABLE categories (id INTEGER PRIMARY KEY, name TEXT);
INSERT INTO categories VALUES (1, 'Lighting');

CREATE TABLE products (id INTEGER PRIMARY KEY, name TEXT, category_id INTEGER, modified TIMESTAMP);
INSERT INTO products VALUES (1, 'Lamp', 1, '2024-03-13 09:00:00'), (2, 'Candle', 1, '2024-03-14 10:00:00');

CREATE TABLE removed (id INTEGER, removed_at TIMESTAMP);
