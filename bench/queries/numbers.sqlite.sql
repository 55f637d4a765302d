-- What desk.sql makes its rows from: a number, a scattered value for it, and a time in 2025 that rises with it.
CREATE TEMP TABLE numbers AS
WITH RECURSIVE series(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM series WHERE n < 1499999)
SELECT n, (n * n % 1000003 * 7919 + n * 104729) % 1000003 AS dice,
       datetime('2025-01-01', (n * 21) || ' seconds') AS at
FROM series;
