// Headless Chromium for the console's tests. With PORTHOLE_TEST_SCREENSHOTS set to a folder, it saves each view there.
import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

import { chromium } from "playwright-core";

const LOOKS = {
  phone: [{ width: 375, height: 740 }, "light"],
  dark: [{ width: 1280, height: 800 }, "dark"],
  light: [{ width: 1280, height: 800 }, "light"],
};

/** Runs `steps` on a page, and fails if a script threw, broke the policy or asked for anything outside `origins`. */
export async function browse(origins, steps) {
  const executablePath = process.env.PATH.split(delimiter)
    .map((folder) => join(folder, "chromium"))
    .find(existsSync);
  assert(executablePath, "chromium is not on PATH");
  const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
  const context = await browser.newContext({ ignoreHTTPSErrors: true, viewport: LOOKS.light[0], locale: "en-GB" });
  context.setDefaultTimeout(60_000);
  const faults = [];
  context.on("weberror", (error) => faults.push(error.error().stack));
  context.on("console", (line) => /Content.Security.Policy|Trusted/.test(line.text()) && faults.push(line.text()));
  context.on("request", (request) => origins.includes(new URL(request.url()).origin) || faults.push(request.url()));
  const page = await context.newPage();
  try {
    await steps(page);
  } catch (error) {
    console.error(faults, page.url(), await page.locator("body").ariaSnapshot());
    throw error;
  } finally {
    await browser.close();
  }
  assert.deepEqual(faults, []);
}

/** Checks the view as it stands, at phone width, in dark and in light. */
export async function inspect(page, name) {
  for (const [look, [viewport, colorScheme]] of Object.entries(LOOKS)) {
    await page.setViewportSize(viewport);
    await page.emulateMedia({ colorScheme });
    const folder = process.env.PORTHOLE_TEST_SCREENSHOTS;
    if (folder) await page.screenshot({ path: join(folder, `${name}-${look}.png`), fullPage: true });
    const found = await page.locator("body").evaluate((body) => ({
      width: body.parentElement.scrollWidth,
      isDark: Number(/\d+/.exec(globalThis.getComputedStyle(body).backgroundColor)) < 128,
      unlabelled: [...body.querySelectorAll("input, select, textarea")]
        .filter((control) => control.labels.length === 0 && !control.ariaLabel)
        .map((control) => control.outerHTML),
    }));
    assert.deepEqual(found, { width: viewport.width, isDark: look === "dark", unlabelled: [] }, `${name}, ${look}`);
  }
}

/** The cells of the result, once its footer says `count`. */
export async function rows(page, count) {
  await page.getByRole("status").getByText(count).waitFor();
  const lines = page.getByRole("region", { name: "Rows" }).locator("tbody tr");
  return lines.evaluateAll((all) => all.map((line) => [...line.cells].map((cell) => cell.textContent)));
}

export function focused(locator) {
  return locator.and(locator.page().locator(":focus")).waitFor();
}

/** Short ways to find things on a page, as its user names them. */
export function on(page) {
  const field = (name) => page.getByLabel(name, { exact: true });
  return {
    field,
    button: (name) => page.getByRole("button", { name, exact: true }),
    link: (name) => page.getByRole("link", { name, exact: true }),
    region: (name) => page.getByRole("region", { name, exact: true }),
    alert: (text) => page.getByRole("alert").getByText(text).first().waitFor(),
    shows: (text) => page.getByText(text).first().waitFor(),
    loses: (text) => page.getByText(text).first().waitFor({ state: "detached" }),
    nav: async (name) => {
      const before = page.url();
      await page.getByRole("navigation", { name: "Views" }).getByRole("link", { name }).click();
      if (page.url() !== before) await focused(page.getByRole("heading", { level: 1 }));
    },
    actAs: async (start) => {
      const labels = await field("Acting as").locator("option").allTextContents();
      await field("Acting as").selectOption({ label: labels.find((label) => label.startsWith(start)) });
    },
  };
}

/** Keeps the page's next request of this kind on its way, until the function that this gives is called. */
export async function holdBack(page, method, url) {
  const [arrived, released] = [Promise.withResolvers(), Promise.withResolvers()];
  const hold = async (route) => {
    if (route.request().method() !== method) return route.continue();
    arrived.resolve();
    await released.promise;
    await route.continue();
  };
  await page.route(url, hold);
  return async () => {
    await arrived.promise;
    const answered = page.waitForResponse(
      (response) => response.request().method() === method && url.test(response.url()),
    );
    released.resolve();
    await answered;
  };
}

/** Whether the top of an element is on screen, and not scrolled out of what holds it. */
export function isInView(locator) {
  return locator.evaluate((element) => {
    const { left, top } = element.getBoundingClientRect();
    return element.contains(element.ownerDocument.elementFromPoint(left + 12, top + 12));
  });
}

/** Presses Tab until `locator` has the focus, which shows that the keyboard reaches it. */
export async function tabTo(locator) {
  await locator.waitFor();
  for (let presses = 0; presses < 80; presses++) {
    if (await locator.evaluate((element) => element.matches(":focus"))) return;
    await locator.page().keyboard.press("Tab");
  }
  assert.fail(`Tab does not reach ${locator}`);
}
