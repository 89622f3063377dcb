INSERT INTO countries VALUES ('IT', 'Italy');

UPDATE customers SET email = 'new-' || email WHERE id <= 3;
DELETE FROM customers WHERE id = 500;
INSERT INTO customers VALUES (501, 'Customer 501', 'c501@example.com', 'IT');

UPDATE orders SET status = 'refunded', updated_at = datetime('now', '-2 hours') WHERE id % 500 = 1;
DELETE FROM orders WHERE id = 42;
INSERT INTO orders VALUES (5001, 999, 'paid', 15, datetime('now', '-90 minutes')), (5002, 501, 'paid', 99.9, datetime('now', '-1 hour'));

INSERT INTO page_views SELECT id + 20000, path FROM page_views WHERE id <= 250;

UPDATE ledger SET amount = amount + 1 WHERE id = 990;
DELETE FROM ledger WHERE id = 991;
INSERT INTO ledger VALUES (1001, date('now', '-3 days'), 12.5);
