// The Tables screen, on a help desk and on 150 tables.
import assert from "node:assert/strict";

import { browse, focused, holdBack, inspect, isInView, on, tabTo } from "./browser.mjs";
import { sqlite, startPorthole } from "./server.mjs";

const ODD = "<img src=x onerror=alert(1)>";
const desk = sqlite("desk.db");
desk.exec(`
  CREATE TABLE conversations (id INTEGER PRIMARY KEY, account_id INT, assignee_id INT, contact_id INT, plan_id INT, deleted_at TEXT);
  CREATE TABLE messages (id INTEGER PRIMARY KEY, conversation_id INT, body TEXT);
  CREATE TABLE notes (id INTEGER PRIMARY KEY, account_id INT, conversation_id INT);
  CREATE TABLE contacts (id INTEGER PRIMARY KEY, account_id INT, email TEXT);
  CREATE TABLE invoices (id INTEGER PRIMARY KEY, account_id INT);
  CREATE TABLE lines (id INTEGER PRIMARY KEY, invoice_id INT);
  CREATE TABLE memos (id INTEGER PRIMARY KEY, account_id INT);
  CREATE TABLE plans (id INTEGER PRIMARY KEY, name TEXT);
  CREATE INDEX by_account ON conversations (account_id);
  CREATE INDEX of_account ON contacts (account_id)`);

// Fifty tables with a tenant column, each with a child and a grandchild.
const many = Array.from({ length: 150 }, (_, index) => index);
sqlite("big.db").exec(
  `BEGIN; ${many.map((index) => `CREATE TABLE t${index} (id INTEGER PRIMARY KEY, up INT, c${index}x INT);`).join("")} COMMIT`,
);
const declared = many.map((index) => {
  const way =
    index % 3 === 0
      ? "tenant: up"
      : `tenant: { via: above }, relations: { above: { through: up, table: t${index - 1} } }`;
  return `      t${index}: { ${way}, columns: [id, c${index}x] }`;
});

process.env.HIDDEN_STATE = "hunter2";
const porthole = await startPorthole(`
sources:
  desk:
    database: sqlite:desk.db
    tables:
      conversations:
        description: "${ODD}"
        tenant: account_id
        where: { deleted_at: null }
        visible: [{ scope: admin }, { where: { assignee_id: { caller: subject } } }]
        columns: [id]
        relations:
          contact: { through: contact_id, table: contacts }
          plan: { through: plan_id, table: plans, reverse: uses, hidden: true, when: { deleted_at: null } }
      messages:
        tenant: { via: conversation }
        where: { body: { op: "!=", value: "\${HIDDEN_STATE}" } }
        columns: [id, body]
        relations: { conversation: { through: conversation_id, table: conversations, reverse: messages } }
      notes: { tenant: account_id, columns: [id] }
      contacts: { tenant: account_id, columns: [id, email: { scopes: [pii] }] }
      invoices: { tenant: account_id, scopes: [billing], columns: [id] }
      lines: { tenant: { via: invoice }, columns: [id], relations: { invoice: { through: invoice_id, table: invoices } } }
      plans: { tenant: shared, columns: [id, name] }
  big:
    database: sqlite:big.db
    tables:
${declared.join("\n")}
tools:
  query: { source: desk, query: all }
  mail: { source: desk, description: Addresses., table: contacts, columns: [email] }
  memos: { source: desk, description: Memos., table: memos, tenant: account_id, columns: [id] }
  noted:
    source: desk
    description: Notes with their memos.
    table: notes
    lookups: { memo: { through: id, table: memos, key: id, column: id, tenant: account_id } }
`);
const tokens = ["1 --server --scope porthole:inspect", "2 --server", "3 --scope porthole:inspect"].map(porthole.token);

await browse([porthole.origin], async (page) => {
  const { actAs, button, field, loses, nav, region, shows } = on(page);
  const diagram = page.getByRole("group", { name: "Diagram" });
  const tables = () =>
    diagram.getByRole("button").evaluateAll((all) => all.map((one) => one.ariaLabel.replace(", has warnings", "")));
  const table = (name) => diagram.getByRole("button", { name: new RegExp(`^${name}\\b`) });
  await page.goto(`${porthole.base}/console#${tokens.map((token) => `token=${token}`).join("&")}`);
  await nav("Tables");
  await diagram.waitFor();
  const kinds = [
    "conversations, per-user",
    "messages, per-user",
    "notes",
    "contacts",
    "invoices, scoped",
    "lines, scoped",
    "plans, shared",
  ];
  assert.deepEqual(await tables(), kinds);
  const ways = ["account_id", "conversation", "account_id", "account_id", "account_id", "invoice"];
  assert.deepEqual(await diagram.locator(".way").allTextContents(), ways);
  assert.equal(await diagram.locator(".relation").count(), 2);
  assert.deepEqual(await region("Not drawn").locator("code").allTextContents(), ["memos", "noted"]);

  // By keyboard alone.
  await tabTo(table("conversations"));
  await page.keyboard.press("ArrowDown");
  assert.equal(await table("messages").evaluate((one) => globalThis.getComputedStyle(one).outlineStyle), "solid");
  await page.keyboard.press("Enter");
  await focused(page.getByRole("heading", { name: "messages" }));
  assert.deepEqual(await diagram.locator(".way.chosen").allTextContents(), ["account_id", "conversation"]);
  const rules = await region("Rules").innerText();
  assert.match(
    rules,
    /via conversation, then conversations.account_id.*body != a fixed value.*whoever sees its conversation/s,
  );
  assert.match(rules, /no index on messages serves.*CREATE INDEX/s);
  assert.doesNotMatch(await page.content(), /hunter2/);
  await tabTo(region("Rules").getByRole("button", { name: "conversations" }));
  await page.keyboard.press("Enter");
  await shows(ODD);
  await shows("anyone of the tenant, where assignee_id = the caller's subject");
  await inspect(page, "tables");

  await table("plans").click();
  await shows("uses are many of conversations, when deleted_at is null rules only");

  // The warnings are those of `check`.
  await table("notes").click();
  const [warning] = JSON.parse(porthole.run("check --json")).warnings.filter((text) =>
    text.startsWith("desk: notes points at"),
  );
  await region("Rules").getByText(warning.slice("desk: ".length).split("\n")[0]).waitFor();
  await table("contacts").click();
  await shows("needs pii");
  assert.match(await region("Rules").innerText(), /id integer\s+email text needs pii/);

  // It follows the config and the schema.
  const release = await holdBack(page, "GET", /agents\/tables$/);
  porthole.edit((config) =>
    config.replace("notes: { tenant: account_id,", "notes: { tenant: account_id, scopes: [notes],"),
  );
  await shows("What is below is from before");
  await release();
  await table("notes, scoped").waitFor();
  await loses("What is below is from before");
  desk.exec("ALTER TABLE contacts DROP COLUMN email");
  await shows("These tools are withheld, since their database is down or they do not fit it: mail.");
  await table("contacts, has errors").waitFor();
  await region("Rules").getByText("contacts has no column email").waitFor();
  desk.exec("ALTER TABLE contacts ADD COLUMN email TEXT");
  await loses("These tools are withheld");

  // A table goes with its parent's rules.
  desk.exec("ALTER TABLE conversations RENAME COLUMN assignee_id TO owner_id");
  await table("messages, per-user, has errors").click();
  await region("Rules").getByText("no tool can read it").waitFor();
  desk.exec("ALTER TABLE conversations RENAME COLUMN owner_id TO assignee_id");

  await field("Source").selectOption("big");
  await shows("150 tables");
  assert.equal((await tables()).length, 150);
  await inspect(page, "tables-150");
  await field("Search tables and columns").fill("C149X");
  await shows("1 of 150 tables");
  assert.deepEqual(await tables(), ["t147", "t148", "t149"]);
  await field("Search tables and columns").fill("nothing");
  await shows("No table matches");
  await button("Show all").click();
  await table("t100").click();
  assert.deepEqual(await tables(), ["t99", "t100", "t101"]);
  // With a search the diagram stays long, and a link scrolls it to its table.
  await field("Search tables and columns").fill("t");
  await region("Rules").getByRole("button", { name: "t101" }).click();
  await focused(page.getByRole("heading", { name: "t101" }));
  assert(await isInView(table("t101")));

  for (const other of ["2 ", "3 "]) {
    await actAs(other);
    await shows("This screen needs a server token with the scope porthole:inspect");
    assert.doesNotMatch(await page.locator("main").innerText(), /t100|desk/);
  }
});
await porthole.stop();
