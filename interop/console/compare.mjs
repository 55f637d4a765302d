// Compare is fair to both sides: equal values look equal, and neither side's rows or lines get lost.
import assert from "node:assert/strict";

import { browse, on } from "./browser.mjs";
import { sqlite, startPorthole } from "./server.mjs";

// Ann has the least of all kinds, and its name comes last. Bob has seven others, and sums with many digits.
sqlite("shop.db").exec(`
  CREATE TABLE sales (id INTEGER PRIMARY KEY, tenant TEXT, seller TEXT, kind TEXT, state TEXT, total REAL, day DATE);
  INSERT INTO sales VALUES (NULL, 'acme', 'ann', 'z', 'paid', 0.5, '2026-01-05');
  INSERT INTO sales SELECT NULL, 'acme', 'bob with a long name', column1, 'paid', column2 / 7.0, '2026-02-05'
    FROM (VALUES ('a', 4), ('b', 5), ('c', 6), ('d', 8), ('e', 9), ('f', 10), ('g', 11))`);
const porthole = await startPorthole(`
sources:
  shop:
    database: sqlite:shop.db
    tables:
      sales:
        tenant: tenant
        visible: [{ scope: admin }, { where: { seller: { caller: subject } } }]
        columns: [id, seller, kind, state, total, day, tax: { is: total / 5, scopes: [admin] }]
tools:
  query: { source: shop, query: all }
  describe: { source: shop, describe: query }
`);
const tokens = ["acme --scope admin", "acme --subject ann"].map(porthole.token);

await browse([porthole.origin], async (page) => {
  const { button, field, nav, region } = on(page);
  await page.goto(`${porthole.base}/console#token=${tokens[0]}&token=${tokens[1]}`);
  await nav("Explore");
  const [admin, ann] = (await field("Acting as").locator("option").allTextContents()).map(region);

  await button("Add field").click();
  await field("Field 1").selectOption("state");
  await button("Compare").click();
  await admin.getByText("8 rows. 7 only here").waitFor();
  await ann.getByText("1 row. 0 only here").waitFor();

  await field("Field 1").selectOption("seller");
  await button("Add total").click();
  await field("Total 1").selectOption("sum");
  await field("Total 1, of").selectOption("total");
  await button("Compare").click();
  await admin.getByText("2 rows. 1 only here").waitFor();
  const annsBar = (side) => side.locator(".name:text-is('ann') + span .bar").boundingBox();
  assert.equal((await annsBar(admin)).width, (await annsBar(ann)).width);

  await field("Field 1").selectOption("kind");
  await button("Add field").click();
  await field("Field 2").selectOption("day");
  await button("Compare").click();
  await admin.getByText("Only 6 of 8 rows are drawn").waitFor();
  assert.deepEqual(await admin.locator(".key").allTextContents(), ["c", "d", "e", "f", "g", "z"]);
  assert.deepEqual(await ann.locator(".key.series-5").allTextContents(), ["z"]);

  // A call that fails says nothing of its caller's rows.
  await field("Field 1").selectOption("tax");
  await button("Compare").click();
  await ann.getByRole("alert").waitFor();
  assert.equal(await admin.getByRole("status").innerText(), "8 rows");
  assert.equal(await admin.locator(".marked").count(), 0);
});
await porthole.stop();
