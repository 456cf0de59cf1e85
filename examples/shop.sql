-- A shop's traffic, for pgbench: mostly quick look-ups, and now and then a customer's history.
\set id random(1, 300000)
\set customer random(1, 30000)
\set dice random(1, 2000)
\if :dice = 1
SELECT sum(total) FROM orders WHERE customer = :customer;
\elif :dice <= 200
UPDATE stock SET sold = sold + 1 WHERE item = 1;
\else
SELECT total FROM orders WHERE id = :id;
\endif
