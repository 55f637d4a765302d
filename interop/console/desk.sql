-- A help desk on PostgreSQL, for explore.mjs. Acme has 60 conversations over half a year, without any in April.
CREATE TABLE plans (id int PRIMARY KEY, name text);
CREATE TABLE contacts (id int PRIMARY KEY, account text, plan_id int, name text, email text);
CREATE TABLE conversations (
  id bigint PRIMARY KEY, account text, contact_id int, assignee text, status int, minutes numeric(6, 1), opened timestamptz
);
INSERT INTO plans VALUES (1, 'Basic'), (2, 'Pro');
INSERT INTO contacts VALUES
  (1, 'acme', 1, 'Dee', 'dee@example.com'), (2, 'acme', 2, '<b>Eve</b>', NULL), (3, 'acme', 2, 'Fay', NULL),
  (4, 'globex', 1, 'Gus', NULL);
INSERT INTO conversations
SELECT n, 'acme', 1 + (n % 4) / 3, CASE WHEN n % 3 = 0 THEN 'ann' ELSE 'bob' END, n % 2, n * 1.5,
  make_timestamptz(2026, (ARRAY[1, 2, 2, 3, 3, 3, 5, 6, 6, 6])[1 + n % 10], 1 + n % 28, 12, 0, 0, 'UTC')
FROM generate_series(1, 60) n;
INSERT INTO conversations VALUES (61, 'globex', 4, 'ann', 0, 5, '2026-04-01');
