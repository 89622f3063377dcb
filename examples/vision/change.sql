-- The same time as the last row that was loaded.
INSERT INTO visits VALUES (3, '/cart', '2024-03-14 10:00:00');

-- February lies outside the window, so the target keeps its old amount.
UPDATE sales SET amount = amount + 5;
DELETE FROM sales WHERE id = 3;
INSERT INTO sales VALUES (4, 40, '2024-03-15');

UPDATE tickets SET state = 'closed', changed_at = '2024-03-15 09:00:00', _delete = (id = 2);
