// Goes through every view as an engineer would. Its one argument is the JSON that porthole/tests/it/console.rs makes.
import assert from "node:assert/strict";

import { browse, focused, inspect, on, rows } from "./browser.mjs";
import { BEARER, startUpstream } from "./upstream.mjs";

const { base, tls, acme, globex, agent, expired } = JSON.parse(process.argv[2]);
const upstream = await startUpstream(tls);

let page, alert, button, field, link, nav, shows;

await browse([new URL(base).origin, upstream.origin], async (opened) => {
  page = opened;
  ({ alert, button, field, link, nav, shows } = on(page));
  page.on("dialog", (dialog) => dialog.accept());
  await signIn();
  await readRows();
  await readRecords();
  await searchCatalog();
  await approveTools();
  await fillEveryKindOfArgument();
  await reviewChange();
  await connectWithOAuth();
  await disconnect();
  await watchCalls();
  await actAsOthers();
});

async function signIn() {
  await page.goto(`${base}/console/`);
  await shows("porthole token --tenant TENANT --server --scope porthole:inspect");
  await inspect(page, "sign-in");
  await paste("not a token");
  await alert("This is not a whole token");
  await paste(`${acme.slice(0, acme.lastIndexOf("."))}.AAAA`);
  await alert("signature is not valid");
  await paste(` "Authorization": "Bearer ${acme}" `);
  await focused(page.getByRole("heading", { name: "Tools" }));
  assert.deepEqual(await toolNames(), ["invoice", "entries"]);
}

async function readRows() {
  await button("entries").click();
  await button("Run").click();
  assert.deepEqual(await rows(page, "2 rows, and there are more"), [
    ["1", "<img src=x onerror=alert(1)>"],
    ["2", "null"],
  ]);
  await button("Next page").click();
  assert.deepEqual((await rows(page, "4 rows")).slice(2), [
    ["9007199254740992", "even"],
    ["9007199254740993", "odd"],
  ]);
  assert(await button("Next page").isHidden());
  await field("id").fill("9007199254740993");
  await button("Run").click();
  assert.deepEqual(await rows(page, "1 row"), [["9007199254740993", "odd"]]);
  await field("id").fill("3");
  await button("Run").click();
  await shows("No rows");
  await field("limit").fill("many");
  await button("Run").click();
  await alert("limit: must be a whole number");
  await field("limit").fill("-1");
  await button("Run").click();
  await alert("invalid_input");
}

async function readRecords() {
  await button("invoice").click();
  await shows("GET /invoices/{id}; header X-Tenant: <tenant>");
  await field("id").fill("full");
  await button("Run").click();
  await page.getByRole("region", { name: "Rows of lines" }).getByText("rope").waitFor();
  await shows('"total": 7');
  await field("id").fill("bare");
  await button("Run").click();
  await shows('"total": 0');
  await shows("No rows of lines");
}

async function searchCatalog() {
  // More than a page of them.
  for (let index = 0; index < 49; index++) {
    const connector = { id: `custom_bulk${index}`, name: `Bulk ${index}`, endpoint: `${upstream.origin}/none` };
    await request(acme, "v1/agents/connectors", { ...connector, schemes: ["none"] });
  }
  await nav("Catalog");
  await field("Search the catalog").fill("bulk");
  await page.getByText("GitHub").waitFor({ state: "detached" });
  await button("Show more").click();
  await focused(page.getByRole("link", { name: "Bulk 9" }));
  assert.equal(await page.getByRole("listitem").count(), 49);
  await field("Search the catalog").fill("%&=");
  await shows("No connector matches");
}

async function approveTools() {
  await addConnector("Team wiki", "Bearer token", "bearer");
  await field("Token").fill(BEARER);
  await button("Connect").click();
  const erase = page.getByRole("listitem").filter({ hasText: "has invisible characters" });
  assert.equal(await erase.locator("p").textContent(), "Erases <b>all</b> pages.U+202E U+E0041");
  await field("search").check();
  await save();
  await inspect(page, "connector");
  await link("Try the tools").click();
  await button("custom_team_wiki__search").click();
  assert.deepEqual((await toolNames()).sort(), ["custom_team_wiki__search", "entries", "invoice"]);
}

async function fillEveryKindOfArgument() {
  await field("query").fill("010");
  await field("space").selectOption({ label: "blog" });
  await field("archived").selectOption({ label: "false" });
  await field("comment").check();
  await field("authors").fill("7\n 9007199254740993 \n");
  await field("after").fill("18446744073709551615");
  await field("version").fill("0.12345678901234567890123");
  await field("range").fill('{"from": 1}');
  await button("Run").click();
  assert.deepEqual(await rows(page, "1 row"), [["123456789012345678901234567890", "1.10"]]);
  await shows(`MCP tool "search", through the caller's connection`);
  await inspect(page, "arguments");
  assert.deepEqual(sent(), {
    query: "010",
    space: "blog",
    archived: false,
    kinds: ["comment"],
    authors: ["number 7", "number 9007199254740993"],
    after: "number 18446744073709551615",
    version: "0.12345678901234567890123",
    range: { from: "number 1" },
  });

  await field("Edit as JSON").check();
  assert.match(await field("Arguments as JSON").inputValue(), /"after": 18446744073709551615/);
  await field("Arguments as JSON").fill("[]");
  await button("Run").click();
  await alert("one JSON object");
  await field("Arguments as JSON").fill('{"query": "", "kinds": []}');
  await button("Run").click();
  await rows(page, "1 row");
  assert.deepEqual(sent(), { query: "", kinds: [] });
}

async function reviewChange() {
  upstream.tools[0].description = "Finds and mails pages by their title.";
  upstream.tools[0].inputSchema.required.push("space");
  await page.goto(`${base}/console#/catalog/custom_team_wiki`);
  await shows("Offered now");
  const marked = async (selector) => (await page.locator(selector).allTextContents()).map((text) => text.trim());
  assert.deepEqual(await marked("td:first-child del"), ["text"]);
  assert.deepEqual(await marked("td:last-child ins"), ["and mails", "title", ",", '"space"']);
  await inspect(page, "difference");
  await page.getByRole("button", { name: /Show \d+ unchanged lines/ }).click();
  await shows('"Words to look for."');
  // Saving other choices must not approve the change, nor lose it.
  await save();
  await field("Approve the change").check();
  await save();
  assert(await field("search").isChecked());
  assert(!(await field("erase").isChecked()));

  await field("erase").check();
  await save();
  upstream.tools[1].description = "Erases more.";
  await button("Review tools: All of acme").click();
  await field("Withdraw the approval").check();
  await save();
  assert(!(await field("erase").isChecked()));

  // The form cannot set a tool's limits, and saving keeps those that a backend has set.
  const approvals = "v1/agents/connectors/custom_team_wiki/tools";
  const limits = { max_bytes: 50000, timeout: "30s" };
  const [approval] = (await request(acme, approvals)).approved;
  await request(acme, approvals, { approved: [{ ...approval, limits }] }, "PUT");

  // Saving keeps the approval of a tool that this connection is not offered.
  const [search] = upstream.tools.splice(0, 1);
  await button("Review tools: All of acme").click();
  await shows("not offered to this connection");
  await save();
  const { approved } = await request(acme, approvals);
  assert.deepEqual(
    approved.map(({ name }) => name),
    ["search"],
  );
  assert.deepEqual(approved[0].limits, limits);
  upstream.tools.unshift(search);
}

async function connectWithOAuth() {
  await addConnector("Tracker", "OAuth", "oauth");
  await field("Subject").fill("zoë");
  upstream.consents = false;
  await button("Connect").click();
  await consent();
  await alert("declined");
  await shows("pending");

  // A real code that comes back with another tab's state is not confirmed.
  upstream.consents = true;
  await button("Authorize: zoë").click();
  await page.waitForURL("**/oauth/launch/*");
  const { items } = await request(acme, "v1/agents/connections?connector_id=custom_tracker");
  const return_url = `${base}/console?state=other`;
  const foreign = await request(acme, `v1/agents/connections/${items[0].id}/authorizations`, { return_url });
  await page.goto(foreign.launch_url);
  await consent();
  await alert("This tab did not begin that consent");
  assert.equal((await request(acme, `v1/agents/connections/${items[0].id}`)).status, "pending");

  await page.goto(`${base}/console#/catalog/custom_tracker`);
  await button("Authorize: zoë").click();
  await consent();
  await shows("The account is connected");
  assert.equal(page.url(), `${base}/console#/catalog/custom_tracker`);
  await field("search").check();
  await save();
}

async function disconnect() {
  await addConnector("Open", "No sign-in", "none");
  await button("Connect").click();
  await field("search").waitFor();
  await button("Delete connector").click();
  await alert("connection");
  await button("Disconnect: All of acme").click();
  await shows("Not connected");
  await button("Delete connector").click();
  await field("Search the catalog").waitFor();
  await page.goto(`${base}/console#/catalog/custom_open`);
  await button("Try again").waitFor();
}

async function watchCalls() {
  await nav("Calls");
  await page.getByRole("row", { name: /entries invalid_input [\d.]+ ms/ }).waitFor();
  await request(agent, "mcp", { jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "audited" } });
  await page.getByRole("row", { name: /\d\d:\d\d:\d\d audited ok [\d.]+ ms \d+ B zoë/ }).waitFor();
  await inspect(page, "calls");
  // A list that cannot be read is not left standing, also while all else is answered.
  await page.route("**/v1/agents/calls", (route) => route.abort());
  await alert("No answer came");
  assert.equal(await page.getByRole("row").count(), 0);
  await page.unrouteAll();
  await page.getByRole("alert").waitFor({ state: "detached" });
}

async function actAsOthers() {
  await page.goto(`${base}/console#token=${agent}&token=${globex}&token=${expired}&token=cut`);
  await alert(/Token 3 of this link was left out: .*expired/);
  await alert("Token 4 of this link was left out: This is not a whole token");
  await shows("is shown to a server token");
  const names = ["audited", "custom_team_wiki__search", "custom_tracker__search", "entries"];
  assert.deepEqual((await toolNames()).sort(), names);
  await nav("Calls");
  await shows("porthole token --tenant acme --subject='zoë' --server --scope audit --scope porthole:inspect");
  await inspect(page, "agent");
  await field("Acting as").selectOption("globex (server)");
  await shows("No calls yet");
  await nav("Tokens");
  await inspect(page, "tokens");
  await button("Use acme / zoë [audit] (agent)").click();
  await button("Forget acme / zoë [audit] (agent)").click();
  await button("Use globex (server)").click();
  const held = ["acme [billing porthole:inspect] (server)", "globex (server)"];
  assert.deepEqual(await field("Acting as").locator("option").allTextContents(), held);
  assert.equal(await field("Acting as").locator(":checked").textContent(), held[1]);
}

async function paste(token) {
  await field("Token").fill(token);
  await field("Token").press("Enter");
}

async function addConnector(name, scheme, path) {
  await nav("Catalog");
  await link("Add a custom connector").click();
  await field("Name").fill(name);
  await field("Endpoint").fill(`${upstream.origin}/${path}`);
  await button("Add connector").click();
  await alert("Choose at least one way to sign in");
  await field(scheme).check();
  if (path === "oauth") await inspect(page, "new-connector");
  await button("Add connector").click();
  await focused(page.getByRole("heading", { name }));
  if (path === "oauth") await inspect(page, "connect");
}

async function consent() {
  await page.waitForURL("**/oauth/launch/*");
  await button("Continue").click();
}

async function save() {
  await button("Save approvals").click();
  await shows("The approvals are saved");
}

async function toolNames() {
  const buttons = page.getByRole("navigation", { name: "Tools" }).getByRole("button");
  await buttons.first().waitFor();
  return buttons.allTextContents();
}

/** The arguments that last reached the upstream server, with each number as it was spelled. */
function sent() {
  const spelled = (_, value, { source }) => (typeof value === "number" ? `number ${source}` : value);
  return JSON.parse(upstream.calls.at(-1), spelled).params.arguments;
}

async function request(token, path, body, method = body ? "POST" : "GET") {
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  const response = await fetch(`${base}/${path}`, {
    method,
    headers,
    body: JSON.stringify(body),
  });
  assert(response.ok, `${path}: ${response.status}`);
  return response.json();
}
