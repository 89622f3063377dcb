UPDATE orders SET amount = 15, modified = '2024-03-15 09:00:00' WHERE id = 1;
DELETE FROM orders WHERE id = 2;
INSERT INTO orders VALUES (3, 30, '2024-03-15 10:00:00');

INSERT INTO regions VALUES ('South');
