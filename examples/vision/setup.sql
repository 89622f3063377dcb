CREATE TABLE visits (id INTEGER PRIMARY KEY, page TEXT, visited_at TIMESTAMP);
INSERT INTO visits VALUES (1, '/', '2024-03-14 09:00:00'), (2, '/shop', '2024-03-14 10:00:00');

CREATE TABLE sales (id INTEGER PRIMARY KEY, amount INTEGER, sold_on DATE);
INSERT INTO sales VALUES (1, 10, '2024-02-20'), (2, 20, '2024-03-05'), (3, 30, '2024-03-12');

CREATE TABLE tickets (id INTEGER PRIMARY KEY, state TEXT, changed_at TIMESTAMP, _delete BOOLEAN);
INSERT INTO tickets VALUES (1, 'open', '2024-03-14 09:00:00', 0), (2, 'open', '2024-03-14 10:00:00', 0);
