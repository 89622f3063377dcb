-- The benchmark's table: 12 columns, about 170 bytes a row. Hashes of the id make it repeatable, and about as
-- compressible as real data.
CREATE TABLE orders (
  id bigint NOT NULL, customer_id int NOT NULL, status text NOT NULL, amount numeric(12,2) NOT NULL,
  quantity smallint NOT NULL, discount double precision NOT NULL, is_gift boolean NOT NULL,
  order_date date NOT NULL, updated_at timestamp NOT NULL, email text NOT NULL, note text, ref uuid NOT NULL);

CREATE FUNCTION dice(id bigint, roll int, sides int) RETURNS int LANGUAGE sql IMMUTABLE
  AS 'SELECT (abs(hashint8extended(id, roll) % sides))::int';

CREATE FUNCTION made_up(low bigint, high bigint) RETURNS SETOF orders LANGUAGE sql AS $$
  SELECT id, 1 + dice(id, 1, 200000),
    ('{new,paid,paid,shipped,shipped,delivered,delivered,delivered,cancelled,refunded}'::text[])[1 + dice(id, 2, 10)],
    (dice(id, 3, 500000) * 0.01)::numeric(12,2), (1 + dice(id, 4, 20))::smallint, dice(id, 5, 1000003) / 4000012::float8,
    dice(id, 6, 10) = 0, date '2024-01-01' + (id / 28800)::int,
    timestamp '2024-01-01' + make_interval(secs => id * 3 + dice(id, 7, 3000000) / 1e6),
    left(md5('mail' || id), 6 + dice(id, 8, 8)) || ('{@example.com,@example.org,@mail.example.net,@shop.example}'::text[])[1 + dice(id, 9, 4)],
    CASE WHEN dice(id, 10, 5) > 0 THEN
      left(replace(encode(sha384(int8send(id)) || sha384(int8send(-id)), 'base64'), E'\n', ' '), dice(id, 11, 121)) END,
    md5('ref' || id)::uuid
  FROM generate_series(low, high) id $$;

-- One round of change: three updates spread over the table for each insert, to a hundredth of `total` rows.
CREATE PROCEDURE change(total bigint) LANGUAGE plpgsql AS $$
DECLARE
  last_id bigint := (SELECT max(id) FROM orders);
  later timestamp := (SELECT max(updated_at) FROM orders) + interval '1 hour';
  updates bigint := total * 3 / 400;
  stride int := last_id / updates;
BEGIN
  UPDATE orders SET status = 'refunded', amount = amount + 1.01, updated_at = later + turn * interval '10003 microseconds'
  FROM generate_series(0, updates - 1) turn WHERE id = 1 + turn * stride + dice(turn + last_id, 12, stride);
  INSERT INTO orders
  SELECT id, customer_id, status, amount, quantity, discount, is_gift, order_date,
    later + interval '20 minutes' + (id - last_id) * interval '10003 microseconds', email, note, ref
  FROM made_up(last_id + 1, last_id + total / 400);
END $$;
