-- The first sale lies before the refresh period, so fact_sales keeps its old amount.
UPDATE sales SET amount = amount + 5;
DELETE FROM sales WHERE id = 3;
INSERT INTO sales VALUES (4, 40, '2024-03-15');
