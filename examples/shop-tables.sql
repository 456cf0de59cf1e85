-- The tables for shop.sql. docs/explain.md finds out why some of its queries are slow.
CREATE TABLE orders AS SELECT id, id % 30000 AS customer, id % 97 AS total FROM generate_series(1, 1000000) AS id;
ALTER TABLE orders ADD PRIMARY KEY (id);
CREATE TABLE stock AS SELECT 1 AS item, 0 AS sold;
ANALYZE;
-- Keeps a scan in the backend that is measured.
ALTER TABLE orders SET (parallel_workers = 0);
