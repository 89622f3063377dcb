UPDATE products SET name = 'Desk lamp', modified = '2024-03-15 09:00:00' WHERE id = 1;
INSERT INTO products VALUES (3, 'Bulb', 1, '2024-03-15 10:00:00');

DELETE FROM products WHERE id = 2;
INSERT INTO removed VALUES (2, '2024-03-15 11:00:00');
