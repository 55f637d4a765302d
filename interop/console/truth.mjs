// Nothing on screen is stale or untrue: tokens, the config, results and forms.
import assert from "node:assert/strict";

import { browse, holdBack, inspect, on, rows } from "./browser.mjs";
import { listen, sqlite, startPorthole } from "./server.mjs";

const database = sqlite("shop.db");
database.exec(`
  CREATE TABLE orders (id INTEGER PRIMARY KEY, shop TEXT, placed DATE, status TEXT, kind TEXT, total INT);
  INSERT INTO orders VALUES (1, 'acme', '2026-01-05', 'paid', 'web', 10), (2, 'acme', '2026-02-01 09:30', 'paid', 'web', 20),
    (3, 'acme', '2026-02-01T10:00:00Z', 'paid', 'web', 30), (4, 'acme', '2026-02-01 11:00', 'void', 'web', 40),
    (5, 'acme', '2026-02-01', 'paid', 'web', 50), (6, 'globex', '2026-02-01', 'paid', 'web', 60)`);

const LONG = "A long remark that has to wrap. ".repeat(40);
const ANSWERS = {
  "/paged": '{"items":[{"id":1}],"page":1,"has_more":true,"next_cursor":"two"}',
  "/paged?cursor=two": '{"items":[{"id":2}],"included":[{"name":"rope"}],"page":2,"has_more":false}',
  "/cut": '{"items":[{"id":1}],"has_more":true,"next_cursor":"gone"}',
  "/record": '{"id":1,"tags":[]}',
  "/wide": `[{"name":"n","2025":1,"2024":2,"a":"a","b":"b","c":"c","d":"d","e":"e","remark":"${LONG}"}]`,
};
const api = await listen((request, response) => {
  response
    .writeHead(request.url in ANSWERS ? 200 : 500, { "content-type": "application/json" })
    .end(ANSWERS[request.url]);
});

const porthole = await startPorthole(`
sources:
  shop: { database: "sqlite:shop.db" }
  api: { http: "${api}", network: private }
tools:
  orders:
    source: shop
    description: Paid orders.
    table: orders
    tenant: shop
    columns: [id, total]
    where: { status: paid, kind: web }
    filters: { on: placed, id: id }
    order_by: [total desc]
  spent: { source: shop, description: Spending., table: orders, tenant: shop, totals: { amount: sum(total) } }
  paged: { source: api, description: Two pages., path: /paged, tenant: shared, params: { cursor: { type: string } } }
  cut: { source: api, description: No second page., path: /cut, tenant: shared, params: { cursor: { type: string } } }
  record: { source: api, description: One record., path: /record, tenant: shared }
  wide: { source: api, description: Nine columns., path: /wide, tenant: shared }
  broken: { source: api, description: Always fails., path: /broken, tenant: shared }
`);
const address = `${porthole.base}/console`;
const acme = porthole.token("acme --server --scope porthole:inspect");

await browse([porthole.origin], async (page) => {
  const { actAs, alert, button, field, loses, nav, region, shows } = on(page);
  const held = () => field("Acting as").locator("option").allTextContents();
  const run = async (tool) => {
    await button(tool).click();
    await button("Run").click();
  };
  await page.goto(`${address}#token=${acme}&token=${porthole.token("globex --server")}`);

  await theSqlIsThatOfTheCall();
  await nothingTypedIsLost();
  await everyListOfEveryPageIsShown();
  await aWideTableIsReadableAndInOrder();
  await aFailureNamesItsToolAndRequest();
  await aRunsNoticesEndWithIt();
  await oneTokensCallHoldsUpNoOthers();
  await thePageFollowsTheConfig();
  await aCutLinkReplacesNothing();
  await aRevokedTokenLosesItsData();
  await anExpiredTokenLosesItsData();
  await aScopeIsNotTakenForASubject();
  await aNoticeEndsWithItsCause();
  await whatIsTypedOutlastsARefusedToken();

  async function theSqlIsThatOfTheCall() {
    await button("orders").click();
    await shows(/status = :fixed\s+AND kind = :fixed2/);
    await field("on").fill("2026-02-01");
    await field("limit").fill("2");
    await button("Run").click();
    const shown = await rows(page, "2 rows, and there are more");
    assert.deepEqual(shown.flat(), ["5", "50", "3", "30"]);
    const sql = await region("SQL").locator("pre").innerText();
    assert.match(sql, /'acme'.*'paid'.*'web'.*LIMIT 2;$/s);
    const again = database.prepare(sql).all();
    assert.deepEqual(
      again.map(({ id, total }) => [`${id}`, `${total}`]),
      shown,
    );
    await inspect(page, "sql");
    await field("limit").fill("3");
    await shows("The form has changed since this ran");
  }

  async function nothingTypedIsLost() {
    await field("limit").fill("many");
    await button("Run").click();
    await alert("limit: must be a whole number");
    await field("limit").fill("1");
    await loses("must be a whole number");
    await field("limit").fill("many");
    await field("Edit as JSON").check();
    assert.deepEqual(JSON.parse(await field("Arguments as JSON").inputValue()), { on: "2026-02-01", limit: "many" });
    await field("Arguments as JSON").fill('{"on": "2026-01", "other": 1}');
    await field("Edit as JSON").click();
    await alert("No field can hold what the JSON has for other");
    assert(await field("Edit as JSON").isChecked());
    await field("Arguments as JSON").fill(JSON.stringify({ on: "2026\n-02" }));
    await field("Edit as JSON").click();
    await alert("No field can hold what the JSON has for on");
    await field("Arguments as JSON").fill('{"on": "2026-02", "limit": 4}');
    await loses("No field can hold");
    await field("Edit as JSON").uncheck();

    const isKept = async () =>
      assert.deepEqual([await field("on").inputValue(), await field("limit").inputValue()], ["2026-02", "4"]);
    await isKept();
    await actAs("globex");
    await shows("No result yet");
    await isKept();
    await nav("Calls");
    await nav("Tools");
    await isKept();
    await page.reload();
    await isKept();
    await actAs("acme");
  }

  async function everyListOfEveryPageIsShown() {
    await run("paged");
    await button("Next page").click();
    await shows("3 rows");
    assert.deepEqual(await region("Rows of items").getByRole("cell").allTextContents(), ["1", "2"]);
    assert.deepEqual(await region("Rows of included").getByRole("cell").allTextContents(), ["rope"]);
    assert.match(await region("Result").innerText(), /Page 1\s+{\s+"page": 1\s+}\s+Page 2\s+{\s+"page": 2/);
  }

  async function aWideTableIsReadableAndInOrder() {
    await run("wide");
    await rows(page, "1 row");
    await inspect(page, "wide");
    await page.setViewportSize({ width: 1920, height: 1080 });
    assert.deepEqual((await page.locator("th").allTextContents()).slice(0, 3), ["name", "2025", "2024"]);
    const { clientWidth, scrollWidth } = await region("Rows").evaluate(({ clientWidth, scrollWidth }) => ({
      clientWidth,
      scrollWidth,
    }));
    assert(clientWidth > 1400 && scrollWidth === clientWidth, `${clientWidth} ${scrollWidth}`);
  }

  async function aFailureNamesItsToolAndRequest() {
    await run("broken");
    await alert(/^broken failed: upstream/);
    const id = await page.getByRole("alert").locator("code").innerText();
    const { items } = await porthole.request(acme, "v1/agents/calls");
    assert.deepEqual([items[0].tool, items[0].request_id], ["broken", id]);
  }

  async function aRunsNoticesEndWithIt() {
    await run("cut");
    await button("Next page").click();
    await alert("cut failed");
    await run("record");
    await rows(page, "Done");
    assert.equal(await page.getByRole("alert").count(), 0);
  }

  async function oneTokensCallHoldsUpNoOthers() {
    const release = await holdBack(page, "POST", /inspections$/);
    await run("spent");
    await actAs("globex");
    await button("Run").click();
    assert.deepEqual(await rows(page, "1 row"), [["60"]]);
    await release();
    await actAs("acme");
  }

  async function thePageFollowsTheConfig() {
    await run("spent");
    assert.deepEqual(await rows(page, "1 row"), [["150"]]);
    const added = "  added: { source: api, description: New., path: /wide, tenant: shared }\n";
    porthole.edit((config) => config.replace("sum(total)", "max(total)") + added);
    await shows("The config or the tool has changed");
    await button("added").waitFor();
    await region("What it reads").getByText("max(total)").waitFor();
    assert.doesNotMatch(await page.locator("main").innerText(), /sum\(|150/);
    await button("Run").click();
    assert.deepEqual(await rows(page, "1 row"), [["50"]]);
    assert.match(await region("SQL").innerText(), /max\(/);

    porthole.edit((config) => `${config}toolz: {}\n`);
    await alert("The config was not reloaded");
    await alert(/porthole.yaml:\d+: toolz/);
    await inspect(page, "reload");
    await actAs("globex");
    await loses("The config was not reloaded");
    await actAs("acme");
    await alert("The config was not reloaded");
    porthole.edit((config) => config.replace("toolz: {}\n", ""));
    await loses("The config was not reloaded");
    // The config in force is the same, so its result stays.
    await rows(page, "1 row");
  }

  async function aCutLinkReplacesNothing() {
    const before = await held();
    await page.goto(`${address}#token=${acme.slice(0, -4)}`);
    await alert("The token in this link was left out");
    assert.deepEqual(await held(), before);
    await run("spent");
    await rows(page, "1 row");
  }

  async function aRevokedTokenLosesItsData() {
    const [ann, bob] = ["ann", "bob"].map((subject) => porthole.token(`acme --server --subject ${subject}`));
    await page.goto(`${address}#token=${ann}&token=${bob}`);
    await field("Acting as").getByText("bob").waitFor({ state: "attached" });
    await run("spent");
    await rows(page, "1 row");
    porthole.run("revoke --tenant acme --subject ann");
    await alert(/This token is refused.*revoked/);
    assert.equal(await page.getByRole("cell").count(), 0);

    await actAs("acme / bob");
    await nav("Calls");
    await page.getByRole("cell", { name: "spent" }).first().waitFor();
    // Also while the list is not followed.
    await field("Live").uncheck();
    porthole.run("revoke --tenant acme --subject bob");
    await alert("This token is refused");
    assert.equal(await page.getByRole("cell").count(), 0);
    await nav("Tokens");
    assert.deepEqual(await page.locator("li :is(.good, .bad)").allTextContents(), [
      "valid",
      "valid",
      "refused",
      "refused",
    ]);
    assert.deepEqual((await held()).slice(2), ["Refused: acme / ann (server)", "Refused: acme / bob (server)"]);
    await inspect(page, "refused");
  }

  async function anExpiredTokenLosesItsData() {
    await page.goto(`${address}#token=${porthole.token("acme --subject cy --ttl 15s")}`);
    await run("spent");
    await rows(page, "1 row");
    await alert(/This token is refused.*expired/);
    assert.equal(await page.getByRole("cell").count(), 0);
  }

  async function aScopeIsNotTakenForASubject() {
    const [one, other] = ["initech --scope admin", "initech --subject admin"].map(porthole.token);
    await page.goto(`${address}#token=${one}&token=${other}`);
    await field("Acting as").getByText("initech / admin").waitFor({ state: "attached" });
    assert.deepEqual((await held()).slice(-2), ["initech [admin] (agent)", "initech / admin (agent)"]);
  }

  async function whatIsTypedOutlastsARefusedToken() {
    await actAs("acme [");
    await button("orders").click();
    await field("id").fill("7");
    await nav("Tokens");
    const last = "Forget globex (server)";
    const names = await page
      .getByRole("button", { name: "Forget" })
      .evaluateAll((all) => all.map((one) => one.ariaLabel));
    for (const name of [...names.filter((one) => one !== last), last]) await button(name).click();
    await field("Token").fill(acme);
    await button("Use this token").click();
    assert.equal(await field("id").inputValue(), "7");
  }

  async function aNoticeEndsWithItsCause() {
    await actAs("globex");
    await button("spent").waitFor();
    await porthole.stop();
    await alert("Porthole does not answer");
    await button("Run").click();
    await alert("No answer came");
    porthole.run("revoke --tenant globex");
    await porthole.start();
    await alert("This token is refused");
    assert.equal(await page.getByRole("alert").count(), 1);
  }
});
await porthole.stop();
