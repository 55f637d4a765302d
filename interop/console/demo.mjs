// Opens the link that `porthole demo` prints. Usage: node demo.mjs '{"link": "..."}'
import assert from "node:assert/strict";

import { browse, focused, inspect, rows } from "./browser.mjs";

const { link } = JSON.parse(process.argv[2]);
const [address] = link.split("#");

await browse([new URL(link).origin], async (page) => {
  const button = (name) => page.getByRole("button", { name, exact: true });
  await page.goto(link);
  await button("Run").waitFor();
  assert.equal(page.url(), address);
  const tenants = ["acme", "globex", "initech"].map((tenant) => `${tenant} [admin porthole:inspect] (server)`);
  assert.deepEqual(await page.getByLabel("Acting as").locator("option").allTextContents(), [
    ...tenants,
    "acme / user-1 (agent)",
  ]);

  // By keyboard alone.
  await button("list_orders").press("Enter");
  await focused(page.getByRole("heading", { name: "list_orders" }));
  await page.keyboard.press("Tab");
  await focused(page.getByLabel("since"));
  await page.keyboard.type("2026-07-01");
  await page.keyboard.press("Enter");
  const acme = await rows(page, "5 rows");
  assert.deepEqual(
    acme.map(([id]) => id),
    ["1060", "1057", "1055", "1052", "1050"],
  );
  await page
    .getByRole("region", { name: "What it reads" })
    .getByText(/WHERE customer = :tenant/)
    .waitFor();
  await inspect(page, "demo");

  await page.getByLabel("Acting as").press("ArrowDown");
  await page.getByText("No result yet").waitFor();
  await focused(page.getByLabel("Acting as"));
  await button("Run").click();
  assert.deepEqual(
    (await rows(page, "4 rows")).map(([id]) => id),
    ["1059", "1056", "1054", "1051"],
  );

  // Tokens outlast a reload, and no other tab has them.
  await page.reload();
  await page.getByRole("heading", { name: "list_orders" }).waitFor();
  assert.equal(await page.getByLabel("Acting as").locator(":checked").textContent(), tenants[1]);
  assert.deepEqual(await page.context().storageState(), { cookies: [], origins: [] });
  await page.getByRole("link", { name: "Catalog" }).press("Enter");
  await focused(page.getByRole("heading", { name: "Catalog" }));
  await inspect(page, "catalog");
  const other = await page.context().newPage();
  await other.goto(address);
  await other.getByRole("heading", { name: "Sign in with a token" }).waitFor();
});
