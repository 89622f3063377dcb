INSERT INTO cities VALUES (2, 'Porto');

UPDATE customers SET email = 'ana@example.org', updated_at = '2024-03-15 09:00:00' WHERE id = 1;
INSERT INTO customers VALUES (3, NULL, 50, 1, '2024-03-15 10:00:00');
