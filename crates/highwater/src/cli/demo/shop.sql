CREATE TABLE countries (code TEXT PRIMARY KEY, name TEXT NOT NULL);
CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT NOT NULL, email TEXT, country TEXT);
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id INTEGER, status TEXT, amount DECIMAL(10,2), updated_at TIMESTAMP NOT NULL);
CREATE TABLE page_views (id INTEGER PRIMARY KEY, path TEXT NOT NULL);
CREATE TABLE ledger (id INTEGER PRIMARY KEY, booked_on DATE NOT NULL, amount DECIMAL(10,2));

CREATE TEMPORARY TABLE numbers AS
  WITH RECURSIVE counted (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counted WHERE n < 20000) SELECT n FROM counted;

INSERT INTO countries VALUES ('ES', 'Spain'), ('FR', 'France'), ('PT', 'Portugal');
INSERT INTO customers SELECT n, 'Customer ' || n, 'c' || n || '@example.com', iif(n % 3, 'ES', 'FR') FROM numbers WHERE n <= 500;
INSERT INTO orders
  SELECT n, 1 + n * 7 % 400, 'paid', n * 37 % 20000 / 100.0, datetime('now', '-1 day', (n - 5000) || ' minutes') FROM numbers WHERE n <= 5000;
INSERT INTO page_views SELECT n, '/products/' || (n * 13 % 97) FROM numbers;
INSERT INTO ledger SELECT n, date('now', ((n - 1000) / 10) || ' days'), n * 53 % 90000 / 100.0 FROM numbers WHERE n <= 1000;
