CREATE TABLE cities (id INTEGER PRIMARY KEY, name TEXT);
INSERT INTO cities VALUES (1, 'Lisbon');

-- The second customer's city is not there yet.
CREATE TABLE customers (id INTEGER PRIMARY KEY, email TEXT, age INTEGER, city_id INTEGER, updated_at TIMESTAMP);
INSERT INTO customers VALUES
  (1, 'ana@example.com', 30, 1, '2024-03-14 09:00:00'),
  (2, 'ben@example.com', 40, 2, '2024-03-01 09:00:00');
