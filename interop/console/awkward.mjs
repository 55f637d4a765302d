// Explore gives right answers where names collide, cannot be quoted or are too many, and shows them on a phone.
import assert from "node:assert/strict";

import { browse, isInView, on, rows } from "./browser.mjs";
import { sqlite, startPorthole } from "./server.mjs";

const many = Array.from({ length: 260 }, (_, index) => `c${index}`);
sqlite("staff.db").exec(`
  CREATE TABLE wide (id INTEGER PRIMARY KEY, tenant TEXT, ${many.map((name) => `${name} INT`)});
  CREATE TABLE people (id INTEGER PRIMARY KEY, tenant TEXT, boss_id INT, wide_id INT, total INT, "a\`b" TEXT, since DATE);
  INSERT INTO people VALUES (1, 'acme', NULL, NULL, 5, NULL, '2026-01-05'), (2, 'acme', 1, NULL, 7, 'null', '2026-01-05'),
    (3, 'acme', 2, NULL, 9, 'null', '2026-01-06')`);
const described = many.map((name) => `${name}: { description: ${"word ".repeat(30)}}`);
const porthole = await startPorthole(`
sources:
  staff:
    database: sqlite:staff.db
    tables:
      people:
        tenant: tenant
        columns: [id, boss_id, total, "a\`b", since]
        totals: { total: sum(total), most: max(total) }
        relations:
          boss: { through: boss_id, table: people, reverse: reports }
          wide: { through: wide_id, table: wide }
      wide: { tenant: tenant, columns: [id, ${described.join(", ")}] }
tools:
  query: { source: staff, query: all }
  describe: { source: staff, describe: query }
`);

await browse([porthole.origin], async (page) => {
  const { alert, button, field, nav, region, shows } = on(page);
  await page.goto(`${porthole.base}/console#token=${porthole.token("acme --server --scope porthole:inspect")}`);
  await nav("Explore");
  await shows("Too large to describe, and so not in these menus: wide.");
  await button("Copy as a tool").click();
  await region("YAML").getByText("a`b").waitFor();

  for (const [index, path] of ["boss_id", "boss.id"].entries()) {
    await button("Add total").click();
    await field(`Total ${index + 1}`).selectOption("count_distinct");
    await field(`Total ${index + 1}, of`).selectOption(path);
  }
  await button("Add total").click();
  // In a call, `total` would mean the column.
  assert.deepEqual(await field("Total 3").locator("optgroup option").allTextContents(), ["most"]);
  await field("Total 3, of").selectOption("reports.reports");
  await page.setViewportSize({ width: 375, height: 740 });
  await field("Table").scrollIntoViewIfNeeded();
  await button("Run").click();
  assert.deepEqual(await rows(page, "1 row"), [["2", "2", "1"]]);
  assert(await isInView(region("Result")));

  for (const number of [3, 2]) await button(`Remove total ${number}`).click();
  for (const [index, path] of ["a`b", "since"].entries()) {
    await button("Add field").click();
    await field(`Field ${index + 1}`).selectOption(path);
  }
  await button("Run").click();
  await rows(page, "3 rows");
  const keys = await page.locator(".key").evaluateAll((all) => all.map((one) => one.innerHTML));
  assert.deepEqual(keys, ["null", "<i>null</i>"]);

  await field("Table").selectOption("wide");
  await alert("wide is too large to describe at once");
});
await porthole.stop();
