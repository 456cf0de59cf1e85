CREATE TABLE parts(id INTEGER PRIMARY KEY, name TEXT, weight REAL);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20)
INSERT INTO parts SELECT i, printf('part %d', i % 7), i * 1.5 FROM n;
CREATE INDEX by_name ON parts(name);
SELECT name, count(*), sum(weight) FROM parts GROUP BY name ORDER BY 3 DESC;
UPDATE parts SET weight = weight * 2 WHERE name LIKE '%3';
SELECT upper(name), weight FROM parts WHERE weight > 28;
