-- A report that is slower than it should be. docs/walkthrough.md finds out why.
CREATE TABLE orders(id INTEGER PRIMARY KEY, customer INTEGER, cents INTEGER);
INSERT INTO orders SELECT value, value * 7919 % 5000, value % 9973 FROM generate_series(1, 50000);
SELECT count(*) FROM orders WHERE id BETWEEN 100 AND 200;
SELECT max((SELECT sum(cents) FROM orders WHERE customer = value)) FROM generate_series(1, 300);
SELECT max(cents) FROM orders;
