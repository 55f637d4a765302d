// The Explore screen, on PostgreSQL, with an identity provider's tokens and under a path prefix.
import assert from "node:assert/strict";

import { SignJWT, exportJWK, generateKeyPair } from "jose";

import { browse, focused, inspect, on, rows, tabTo } from "./browser.mjs";
import { listen, settings, startPorthole } from "./server.mjs";

const { publicKey, privateKey } = await generateKeyPair("ES256");
const keys = JSON.stringify({ keys: [{ ...(await exportJWK(publicKey)), kid: "one" }] });
const issuer = await listen((_, response) => response.writeHead(200, { "content-type": "application/json" }).end(keys));
// The claim `tenant` is not the one that the config reads, and must not label the token.
const sign = (sub, roles) =>
  new SignJWT({ iss: issuer, aud: "agents", sub, org: "acme", tenant: "misleading", roles })
    .setProtectedHeader({ alg: "ES256", kid: "one" })
    .setIssuedAt()
    .setExpirationTime("1h")
    .sign(privateKey);
const engineer = await sign("ops", ["backend", "porthole:inspect", "admin", "pii"]);
const agent = await sign("ann", []);

const porthole = await startPorthole(
  `
auth:
  - { issuer: "${issuer}", jwks_url: "${issuer}/keys", network: private, audience: agents, tenant_claim: org,
      scope_claims: [roles], server_scope: backend }
sources:
  desk:
    database: "${settings.database}"
    tables:
      conversations:
        description: One thread with a contact.
        tenant: account
        visible: [{ scope: admin }, { where: { assignee: { caller: subject } } }]
        columns: [id, opened, minutes, status: { labels: { 0: open, 1: resolved } }]
        relations: { contact: { through: contact_id, table: contacts, reverse: conversations } }
        totals: { still_open: { of: count, where: { status: open } } }
      contacts:
        tenant: account
        columns: [id, name, email: { scopes: [pii] }]
        relations: { plan: { through: plan_id, table: plans } }
      plans: { tenant: shared, columns: [id, name, count: { is: id * 10 }] }
tools:
  describe_plans: { source: desk, describe: ask_plans }
  ask: { source: desk, query: all }
  ask_plans: { source: desk, query: [plans] }
  describe: { source: desk, describe: ask }
`,
  "/agents",
);

await browse([porthole.origin], async (page) => {
  const { actAs, alert, button, field, loses, nav, region, shows } = on(page);
  const call = async () => JSON.parse(await region("The call").locator("pre").innerText()).arguments;
  const add = async (noun, number, ...values) => {
    await button(`Add ${noun.toLowerCase()}`).click();
    const menus = page.locator(`#${noun.toLowerCase()}-${number} select`);
    for (const [index, value] of values.entries()) await menus.nth(index).selectOption(value);
  };
  const agentsPaths = [];
  page.on("request", (request) => {
    if (request.headers().authorization === `Bearer ${agent}`) agentsPaths.push(new URL(request.url()).pathname);
  });
  await page.goto(`${porthole.base}/console#token=${engineer}&token=${agent}`);
  await nav("Explore");
  const [first, second] = await field("Acting as").locator("option").allTextContents();
  assert.match(first, /^acme \/ ops \[.*admin.*\] \(server, from 127.0.0.1/);
  assert.match(second, /^ann \(agent, from 127.0.0.1/);

  await aPeriodGetsALineByKeyboardAlone();
  await twoCallersAreCompared();
  await theCopiedToolLoadsAndGivesTheSameRows();
  await aCategoryGetsBars();
  await someQueriesAreNoFixedTool();
  await anAgentSeesWhatMcpGivesIt();

  async function aPeriodGetsALineByKeyboardAlone() {
    const { keyboard } = page;
    const press = async (name) => {
      await tabTo(button(name));
      await keyboard.press("Enter");
    };
    await press("Add field");
    await focused(field("Field 1"));
    await keyboard.type("opened");
    await tabTo(field("Field 1, period"));
    await keyboard.type("by m");
    await press("Add total");
    await focused(field("Total 1"));
    await press("Add filter");
    await focused(field("Filter 1"));
    await keyboard.type("opened");
    await tabTo(field("Filter 1, operator"));
    await keyboard.type(">=");
    await tabTo(field("Filter 1, value"));
    await keyboard.type("2026-02 ");
    await press("Add order");
    await press("Run");
    const months = [
      ["2026-02", "12"],
      ["2026-03", "18"],
      ["2026-05", "6"],
      ["2026-06", "18"],
    ];
    assert.deepEqual(await rows(page, "4 rows"), months);
    assert.deepEqual(await call(), {
      table: "conversations",
      select: ["month(opened) as opened_month", "count"],
      filters: [{ field: "opened", op: ">=", value: "2026-02" }],
      order_by: ["opened_month"],
    });
    assert.match(await region("SQL").innerText(), /"account" = .*'acme'.*2026-02-01.*LIMIT 100;/s);

    // April has no row, so the line breaks there, and May stands twice as far from March.
    const chart = page.getByRole("img", { name: "Line chart of count by opened_month" });
    assert.deepEqual(await chart.locator("circle").evaluateAll((all) => all.map((one) => one.getAttribute("cx"))), [
      "0%",
      "25%",
      "75%",
      "100%",
    ]);
    assert.equal(await chart.locator(".series line").count(), 2);
    await inspect(page, "explore");
  }

  async function twoCallersAreCompared() {
    await button("Compare").click();
    await region(second).getByText("4 rows. 4 only here").waitFor();
    const counts = (name) => region(name).locator("td:last-child").allTextContents();
    assert.deepEqual(await counts(first), ["12", "18", "6", "18"]);
    assert.deepEqual(await counts(second), ["4", "6", "2", "6"]);
    assert.equal(await page.getByRole("region", { name: "SQL of" }).count(), 1);
    await inspect(page, "compare");
  }

  async function theCopiedToolLoadsAndGivesTheSameRows() {
    await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
    await button("Copy as a tool").click();
    await button("Copy: YAML").click();
    await shows("Copied.");
    await inspect(page, "copy");
    const yaml = await page.evaluate(() => navigator.clipboard.readText());
    const values = JSON.parse(await page.locator("#values").innerText());
    assert.deepEqual(values, { opened_from: "2026-02" });
    await field("Search").focus();
    porthole.edit((config) => config + yaml);
    await shows("The config or the tool has changed");
    await focused(field("Search"));

    await nav("Tools");
    await button("conversations_report").click();
    await field("opened_from").fill(values.opened_from);
    await button("Run").click();
    assert.deepEqual(
      (await rows(page, "4 rows")).map(([, count]) => count),
      ["12", "18", "6", "18"],
    );
    await nav("Explore");
    await button("Close").click();
  }

  async function aCategoryGetsBars() {
    await field("Field 1").selectOption("contact.name");
    await field("Total 1").selectOption("sum");
    await field("Total 1, of").selectOption("minutes");
    await add("Total", 2, "still_open");
    await field("Filter 1").selectOption("status");
    await field("Filter 1, operator").selectOption("in");
    await field("open").check();
    await field("resolved").check();
    await field("Order 1").selectOption("sum(minutes)");
    await field("Order 1, direction").selectOption("desc");
    await button("Run").click();
    assert.deepEqual(await rows(page, "2 rows"), [
      ["Dee", "2047.5", "30"],
      ["<b>Eve</b>", "697.5", "0"],
    ]);
    const bars = page.getByRole("img", { name: "Bar chart of sum_minutes by contact.name" });
    assert.deepEqual(await bars.locator(".name").allTextContents(), ["Dee", "<b>Eve</b>"]);
    const [dee, eve] = await bars
      .locator(".bar")
      .evaluateAll((all) => all.map((one) => one.getBoundingClientRect().width));
    assert(Math.abs(dee / eve - 2047.5 / 697.5) < 0.05, `${dee} ${eve}`);
    await inspect(page, "bars");
    await region("SQL").waitFor();
    await field("Most rows").fill("1");
    await region("SQL").waitFor({ state: "detached" });
    await button("Run").click();
    await shows("Only 1 of over 1 rows are drawn");
  }

  async function someQueriesAreNoFixedTool() {
    await field("Table").selectOption("contacts");
    await add("Relation", 1, "none", "conversations");
    await button("Run").click();
    assert.deepEqual(await rows(page, "1 row"), [["3", "Fay", "null"]]);
    await button("Copy as a tool").click();
    await shows("No fixed tool is the same: a fixed tool cannot ask whether a row has related rows");
    await button("Remove relation 1").click();
    await loses("No fixed tool is the same");

    // A column that only one caller sees does not make the rows differ.
    await button("Compare").click();
    await region(first).getByText("3 rows. 0 only here. Columns only here: email").waitFor();

    await field("Table").selectOption("plans");
    await add("Total", 1);
    await button("Run").click();
    assert.deepEqual(await rows(page, "1 row"), [["2"]]);
    await field("Table").selectOption("contacts");

    await field("Query tool").selectOption("ask_plans");
    await region("The call").getByText("ask_plans").waitFor();
    assert.deepEqual(await field("Table").locator("option").allTextContents(), ["plans"]);
    await button("Copy as a tool").click();
    await shows("a tool cannot start from a shared table");
    await field("Query tool").selectOption("ask");
  }

  async function anAgentSeesWhatMcpGivesIt() {
    await add("Field", 1, "email");
    await actAs("ann");
    // The form is kept, and says what this caller cannot use.
    await field("Field 1").getByText("email (not offered)").waitFor({ state: "attached" });
    await button("Run").click();
    await alert("contacts has no column `email`");
    await field("Field 1").selectOption("name");
    assert.deepEqual(await field("Field 1").locator("option").allTextContents(), [
      "id",
      "name",
      "plan.id",
      "plan.name",
      "plan.count",
    ]);
    await button("Run").click();
    await rows(page, "3 rows");
    assert.equal(await region("SQL").count(), 0);
    await button("Copy as a tool").click();
    await shows("That needs a server token");
    // The one other request asked whether it is a server token, and was refused.
    assert.deepEqual(
      agentsPaths.filter((path) => path !== "/agents/mcp"),
      ["/agents/v1/agents/session"],
    );
  }
});
await porthole.stop();
