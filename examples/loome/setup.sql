CREATE TABLE sales (id INTEGER PRIMARY KEY, amount INTEGER, sold_on DATE);
CREATE INDEX sales_by_day ON sales (sold_on);
INSERT INTO sales VALUES (1, 10, '2024-02-20'), (2, 20, '2024-03-08'), (3, 30, '2024-03-12');
