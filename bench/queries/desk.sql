-- A help desk, the same on both engines. It follows numbers.ENGINE.sql.
--
--                  Tenant 1   Each of the tenants 2 to 1,001
--   messages      1,000,000   500
--   conversations   100,000    50
--   contacts         20,000    10
--   notes            20,000    10
--   inboxes              10     2
--
-- Tenants' rows are interleaved. In every block of 3,000 ids a tenant has the same places, so a row that points at its
-- own place in another block points at a row of its own tenant.

CREATE TABLE inboxes (id integer PRIMARY KEY, account_id integer NOT NULL, name text NOT NULL);
CREATE TABLE inbox_members (id integer PRIMARY KEY, inbox_id integer NOT NULL, user_id integer NOT NULL);
CREATE TABLE contacts (id integer PRIMARY KEY, account_id integer NOT NULL, name text NOT NULL, plan text NOT NULL);
CREATE TABLE notes (
  id integer PRIMARY KEY, account_id integer NOT NULL, contact_id integer NOT NULL, body text NOT NULL
);
CREATE TABLE conversations (
  id integer PRIMARY KEY, account_id integer NOT NULL, inbox_id integer NOT NULL, contact_id integer NOT NULL,
  assignee_id integer, subject text NOT NULL, status text NOT NULL, reply_seconds integer, created_at timestamp NOT NULL
);
CREATE TABLE messages (
  id integer PRIMARY KEY, account_id integer NOT NULL, conversation_id integer NOT NULL, body text NOT NULL,
  created_at timestamp NOT NULL
);

CREATE TEMP VIEW slots AS
SELECT n, dice, at, n % 3000 AS place, CASE WHEN n % 3 = 0 THEN 2 + n / 3 % 1000 ELSE 1 END AS tenant FROM numbers;

INSERT INTO inboxes SELECT n, n / 10, 'Inbox ' || (n % 10) FROM numbers
WHERE n BETWEEN 10 AND 10019 AND (n < 20 OR n % 10 < 2);

-- A tenant's users are numbered from 100 times its id. Each is a member of one inbox.
INSERT INTO inbox_members SELECT id * 5 + n, id, account_id * 100 + id % 10 * 5 + n
FROM inboxes, (SELECT n FROM numbers WHERE n < 5) AS five;

INSERT INTO contacts
SELECT n + 1, tenant,
       CASE dice % 4 WHEN 0 THEN 'Ada' WHEN 1 THEN 'Grace' WHEN 2 THEN 'Alan' ELSE 'Edsger' END || ' Customer ' || n,
       CASE dice / 4 % 5 WHEN 0 THEN 'enterprise' WHEN 1 THEN 'team' ELSE 'free' END
FROM slots WHERE n < 30000;

INSERT INTO notes SELECT n + 1, tenant, 1 + place + 3000 * (dice / 7 % 10), 'Called about order ' || dice
FROM slots WHERE n < 30000;

-- The product of two digits gives some contacts many conversations, and others none.
INSERT INTO conversations
SELECT s.n + 1, tenant, tenant * 10 + s.dice / 100 % CASE tenant WHEN 1 THEN 10 ELSE 2 END,
       1 + place + 3000 * (s.dice % 10 * (s.dice / 10 % 10) / 9),
       CASE WHEN s.dice % 7 > 0 THEN tenant * 100 + s.dice / 1000 % CASE tenant WHEN 1 THEN 50 ELSE 10 END END,
       CASE s.dice % 11 WHEN 0 THEN 'Refund for' WHEN 1 THEN 'Damage to' WHEN 2 THEN 'Invoice for' ELSE 'Where is' END
         || ' order ' || s.dice,
       CASE s.dice % 13 / 3 WHEN 0 THEN 'open' WHEN 4 THEN 'pending' ELSE 'resolved' END,
       CASE WHEN s.dice % 17 > 0 THEN 30 + s.dice % 7200 END,
       later.at
FROM slots s JOIN numbers later ON later.n = s.n * 10 WHERE s.n < 150000 ORDER BY s.n;

INSERT INTO messages
SELECT n + 1, tenant, 1 + place + 3000 * ((n / 3000 + dice % 20) / 10 % 50),
       'Thank you for writing. We are looking into order ' || dice || ' and will be in touch.', at
FROM slots;

CREATE INDEX inboxes_by_tenant ON inboxes (account_id, id);
CREATE UNIQUE INDEX members_by_inbox ON inbox_members (inbox_id, user_id);
CREATE INDEX contacts_by_tenant ON contacts (account_id, id);
CREATE INDEX notes_by_tenant ON notes (account_id, id);
CREATE INDEX notes_by_contact ON notes (contact_id);
CREATE INDEX conversations_by_time ON conversations (account_id, created_at, id);
CREATE INDEX conversations_by_contact ON conversations (contact_id);
CREATE INDEX conversations_by_inbox ON conversations (inbox_id);
CREATE INDEX messages_by_time ON messages (account_id, created_at, id);
CREATE INDEX messages_by_conversation ON messages (conversation_id);
ANALYZE;
