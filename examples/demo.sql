-- What `make demo` has the sqlite3 shell run.
CREATE TABLE numbers(n INTEGER PRIMARY KEY, square INTEGER, label TEXT);
WITH RECURSIVE counter(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counter WHERE n < 20000)
INSERT INTO numbers SELECT n, n * n, hex(n * 7919 % 1000) FROM counter;
CREATE INDEX by_label ON numbers(label);
SELECT count(*), count(DISTINCT label) FROM numbers;
SELECT label, sum(square) FROM numbers GROUP BY label ORDER BY 2 DESC LIMIT 3;
