-- What desk.sql makes its rows from: a number, a scattered value for it, and a time in 2025 that rises with it.
SET timezone = 'UTC';
CREATE TEMP TABLE numbers AS
SELECT n, (n * n % 1000003 * 7919 + n * 104729) % 1000003 AS dice,
       timestamp '2025-01-01' + n * interval '21 seconds' AS at
FROM generate_series(0::bigint, 1499999) AS n;
