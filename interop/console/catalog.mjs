// The catalog's screens lose no connector, restore no approval, and say how things stand.
import assert from "node:assert/strict";

import { browse, focused, holdBack, inspect, on, tabTo } from "./browser.mjs";
import { settings, startPorthole, write } from "./server.mjs";
import { BEARER, startUpstream } from "./upstream.mjs";

const upstream = await startUpstream(settings.tls);
upstream.tools[1].annotations = { destructiveHint: true };
write("cert.pem", settings.tls.cert);
write(
  "connectors/tracker.yaml",
  `
id: tracker
revision: 1
name: Tracker
inputs:
  - { name: door, enum: [none, oauth], default: none }
  - { name: team, pattern: "[a-z]+", description: The team's name. }
endpoints: { mcp: "${upstream.origin}/{door}", authorize: "${upstream.origin}/authorize/{team}" }
schemes: [oauth2_code]
client: { policy: [customer], auth_method: client_secret_post }
scopes: { list: ["issues:read", "teams:read"] }
`,
);
const porthole = await startPorthole("connectors: connectors\negress: { allow: [127.0.0.1/32], ca_file: cert.pem }\n");
const [acme, globex] = ["acme", "globex"].map((tenant) => porthole.token(`${tenant} --server`));
const address = `${porthole.base}/console`;
const api = (path, ...more) => porthole.request(acme, `v1/agents/${path}`, ...more);
const approved = async (id = "custom_store_1") =>
  (await api(`connectors/${id}/tools`)).approved.map(({ name }) => name);

await browse([porthole.origin, upstream.origin], async (page) => {
  const { actAs, alert, button, field, link, loses, nav, region, shows } = on(page);
  const standing = (owner, word) =>
    page.getByRole("listitem").filter({ hasText: owner }).getByText(word, { exact: true }).waitFor();
  const open = async (name) => {
    await nav("Catalog");
    await page.getByRole("link", { name }).click();
    await focused(page.getByRole("heading", { name }));
  };
  const save = async () => {
    await button("Save approvals").click();
    await shows("The approvals are saved");
  };
  page.on("dialog", (dialog) => dialog.accept());
  await page.goto(`${address}#token=${acme}&token=${globex}`);

  await aToolIsApprovedByKeyboardAlone();
  await addingNeverReplaces();
  await aConnectionIsGreenOnlyOnceItWorks();
  await aStaleSaveIsRefused();
  await unsavedTicksAndTheSearchAreKept();
  await aChangedToolIsNamedInTheFailure();
  await approvalsNeedNoServer();
  await theNewestOfManyConnectionsIsShown();
  await anOldEditDoesNotReplaceANewConnector();
  await anOvertakenChoiceIsDropped();
  await aTickThatIsNotSavedIsNamed();
  await aSavedChoiceDoesNotComeBack();
  await aSaveWithoutAnAnswerDoesNotComeBack();
  await aFailedSaveIsToldOnAnyScreen();
  await slowWorkHoldsUpNoOtherButton();
  await nothingTypedPassesToAnotherConnector();
  await aBuiltInTakesInputsAndTheTenantsOwnClient();
  await aTenantsTokensShareOneForm();

  async function fillConnector(name, path) {
    await nav("Catalog");
    await link("Add a custom connector").click();
    await field("Name").fill(name);
    await field("Endpoint").fill(`${upstream.origin}/${path}`);
    await field("Bearer token").check();
  }

  async function addingNeverReplaces() {
    for (const name of ["Store 1", "Store 2", "社内ウィキ", "倉庫"]) {
      await fillConnector(name, "mistyped");
      await button("Add connector").click();
      await focused(page.getByRole("heading", { name }));
    }
    await fillConnector("store-1", "none");
    await button("Add connector").click();
    await alert("Id: acme already has a connector custom_store_1");
    await field("Id").fill("倉庫");
    await button("Add connector").click();
    await alert("Id: write custom_");
    await field("Id").fill("custom_other");
    await field("Endpoint").fill("http://plain.example");
    await button("Add connector").click();
    await alert(/^Endpoint: /);
    await alert("Request id");
    const { items } = await api("connectors?q=custom_");
    assert.deepEqual(items.map(({ name, revision }) => `${name} ${revision}`).sort(), [
      "Store 1 1",
      "Store 2 1",
      "倉庫 1",
      "社内ウィキ 1",
    ]);
  }

  async function connect(token) {
    await field("Token").fill(token);
    await button("Connect").click();
  }

  async function aConnectionIsGreenOnlyOnceItWorks() {
    await open("Store 1");
    await connect("wrong");
    await standing("All of acme", "failing");

    await link("Edit connector").click();
    await field("Endpoint").fill(`${upstream.origin}/bearer`);
    await button("Save revision").click();
    await shows("It keeps the endpoint of revision 1. If revision 2 has another one, disconnect it");
    await button("Disconnect: All of acme").click();
    await shows("Not connected");
    await connect("wrong");
    await standing("All of acme", "failing");
    await shows("If the token is wrong, disconnect and connect again");
    await alert("401");
    await inspect(page, "failing");
    await button("Disconnect: All of acme").click();
    await shows("Not connected");
    await connect(BEARER);
    await standing("All of acme", "connected");
    await page
      .getByRole("listitem")
      .filter({ hasText: "erase" })
      .getByText("its server says it is destructive")
      .waitFor();
  }

  async function aStaleSaveIsRefused() {
    await field("search").check();
    await save();
    const other = await page.context().newPage();
    await other.goto(`${address}#token=${acme}`);
    await on(other).nav("Catalog");
    await other.getByRole("link", { name: "Store 1" }).click();
    await on(other).field("erase").check();

    // The second tab hears nothing more until it saves.
    const saving = Promise.withResolvers();
    await other.route("**/connectors/custom_store_1/tools", async (route) => {
      if (route.request().method() === "PUT") saving.resolve();
      await saving.promise;
      await route.continue();
    });
    await field("search").uncheck();
    await save();
    assert(await on(other).field("search").isChecked());
    await on(other).button("Save approvals").click();
    await on(other).alert("Nothing was saved");
    assert.deepEqual(await approved(), []);
    assert.deepEqual(
      [await on(other).field("search").isChecked(), await on(other).field("erase").isChecked()],
      [false, true],
    );
    await on(other).button("Save approvals").click();
    await on(other).shows("The approvals are saved");
    assert.deepEqual(await approved(), ["erase"]);
    await other.close();

    await page.getByRole("checkbox", { name: "erase", checked: true }).waitFor();
    await loses("The approvals are saved");

    // A tick that someone else has saved meanwhile does not outlast their withdrawal.
    const path = "connectors/custom_store_1/tools";
    const before = await api(path);
    const [connection] = (await api("connections")).items;
    const both = (await api(`connections/${connection.id}/tools`)).items.map(({ name, digest }) => ({ name, digest }));
    await field("search").check();
    await api(path, { approved: both }, "PUT");
    await loses("unsaved change");
    await api(path, before, "PUT");
    await page.getByRole("checkbox", { name: "search", checked: false }).waitFor();
  }

  async function unsavedTicksAndTheSearchAreKept() {
    const isKept = async () => {
      await shows("1 unsaved change");
      assert(await field("search").isChecked());
    };
    await field("search").check();
    await actAs("globex");
    await alert("there is no such connector");
    await actAs("acme");
    await isKept();
    await api("connections", {
      connector_id: "custom_store_1",
      scheme: "bearer",
      subject: "ann",
      credentials: { token: BEARER },
    });
    await standing("ann", "not checked");
    await button("Disconnect: ann").click();
    await button("Disconnect: ann").waitFor({ state: "detached" });
    await isKept();

    await nav("Catalog");
    await field("Search the catalog").fill("store");
    await loses("Tracker");
    const card = page.getByRole("link", { name: "Store 1" });
    await card.getByText("1 connection").waitFor();
    await card.getByText("1 tool approved").waitFor();
    await page.getByRole("link", { name: "Store 2" }).getByText("Not connected").waitFor();
    await inspect(page, "cards");
    await card.click();
    await isKept();
    await page.goBack();
    assert.equal(await field("Search the catalog").inputValue(), "store");
    await field("Search the catalog").fill("");
    await open("Store 1");
    await isKept();
  }

  async function aChangedToolIsNamedInTheFailure() {
    upstream.tools[0].description = "Finds and mails pages.";
    await button("Save approvals").click();
    await alert(/^search: the server has changed or dropped this tool/);
    await button("Review tools: All of acme").click();
    await shows("Finds and mails pages.");
    assert(!(await field("search").isChecked()), "a tick passed to another definition");
    await shows("Your unsaved choice for search was dropped, since the tool now has another definition");
    await field("search").check();
    await save();
  }

  async function approvalsNeedNoServer() {
    upstream.isDown = true;
    await page.reload();
    await standing("All of acme", "failing");
    await field("erase").uncheck();
    await save();
    assert.deepEqual(await approved(), ["search"]);
    upstream.isDown = false;

    await button("Disconnect: All of acme").click();
    await shows("Not connected");
    await field("search").uncheck();
    await save();
    assert.deepEqual(await approved(), []);
  }

  async function theNewestOfManyConnectionsIsShown() {
    for (let index = 0; index < 26; index++) {
      const credentials = { token: BEARER };
      await api("connections", {
        connector_id: "custom_store_1",
        scheme: "bearer",
        subject: `user ${index}`,
        credentials,
      });
    }
    // The form was open for the first connection, and those of others do not close it.
    await shows("Connect another");
    await field("erase").check();
    await field("Find a subject by their whole id").fill("nobody");
    await shows("That subject has no connection.");
    await page.getByRole("checkbox", { name: "erase", checked: true }).uncheck();
    assert.equal(await page.getByText("Not connected").count(), 0);
    await field("Find a subject by their whole id").fill("");

    await field("Subject").fill("user 3");
    await connect(BEARER);
    await alert("user 3 is already connected");
    const [third] = (await api("connections?subject=user+3")).items;
    await api(`connections/${third.id}`, undefined, "DELETE");
    await loses("is already connected");
    await connect(BEARER);
    await standing("user 3", "connected");
    await page.getByText("Connect another").click();
    await field("Subject").fill("newest");
    await page.reload();
    assert.deepEqual([await field("Token").inputValue(), await field("Subject").inputValue()], ["", "newest"]);
    await connect(BEARER);
    await standing("newest", "connected");
    // The page that arrives late must not take the focus from the search.
    const release = await holdBack(page, "GET", /connections\?.*cursor=/);
    await button("Show more").click();
    await field("Find a subject by their whole id").fill("user 7");
    await button("Disconnect: user 6").waitFor({ state: "detached" });
    await button("Disconnect: user 7").waitFor();
    await release();
    await field("Find a subject by their whole id").fill("");
    await button("Disconnect: user 25").waitFor();
    await focused(field("Find a subject by their whole id"));
  }

  async function anOldEditDoesNotReplaceANewConnector() {
    await open("Store 2");
    await link("Edit connector").click();
    await field("Endpoint").fill(`${upstream.origin}/bearer`);
    await api("connectors/custom_store_2", undefined, "DELETE");
    await api("connectors", {
      id: "custom_store_2",
      name: "Another",
      endpoint: `${upstream.origin}/none`,
      schemes: ["none"],
    });
    await shows("The connector has changed since you began");
    await button("Save revision").click();
    await alert("Nothing was saved");
    assert.equal((await api("connectors/custom_store_2")).name, "Another");
    // The button goes away under the focus.
    await button("Start again from revision 1").press("Enter");
    await focused(page.getByRole("heading", { name: "Edit Another" }));
  }

  async function addConnectedWiki() {
    await api("connectors", {
      id: "custom_wiki",
      name: "Wiki",
      endpoint: `${upstream.origin}/bearer`,
      schemes: ["bearer"],
    });
    await api("connections", { connector_id: "custom_wiki", scheme: "bearer", credentials: { token: BEARER } });
  }

  async function wikiConnection() {
    const [{ id }] = (await api("connections?connector_id=custom_wiki")).items;
    return `connections/${id}`;
  }

  /** As another engineer would, with the definitions that the server has now. */
  async function approveElsewhere(...names) {
    const offered = (await api(`${await wikiConnection()}/tools`)).items.filter(({ name }) => names.includes(name));
    await api(
      "connectors/custom_wiki/tools",
      { approved: offered.map(({ name, digest }) => ({ name, digest })) },
      "PUT",
    );
  }

  async function anOvertakenChoiceIsDropped() {
    await addConnectedWiki();
    await approveElsewhere("search");
    await open("Wiki");
    await page.getByRole("checkbox", { name: "search", checked: true }).waitFor();

    // The page must not hold the definition that it has read against a newer approval.
    upstream.tools[0].description = "Finds and prints pages.";
    const asked = page.waitForResponse(/connections\/[^/]+\/tools$/, { timeout: 20_000 });
    await approveElsewhere("search");
    await asked;
    await shows("Finds and prints pages.");

    upstream.tools[0].description = "Finds and burns pages.";
    await button("Review tools: All of acme").click();
    await field("Approve the change").check();
    await approveElsewhere();
    await shows("Your unsaved choice for search was dropped");
    await save();
    assert.deepEqual(await approved("custom_wiki"), []);
    await loses("was dropped");
  }

  async function aTickThatIsNotSavedIsNamed() {
    await field("search").check();
    await save();
    await field("erase").check();
    upstream.isDown = true;
    await button("Review tools: All of acme").click();
    await standing("All of acme", "failing");
    await button("Save approvals").click();
    await shows("The other approvals are saved");
    await nav("Calls");
    await page.goBack();
    await shows("Your unsaved choice for erase was dropped, since the server did not list it");
    upstream.isDown = false;
    await button("Review tools: All of acme").click();
  }

  async function aSavedChoiceDoesNotComeBack() {
    await field("erase").check();
    const release = await holdBack(page, "PUT", /custom_wiki\/tools$/);
    await button("Save approvals").click();
    await nav("Calls");
    await release();
    assert.deepEqual(await approved("custom_wiki"), ["erase", "search"]);
    await approveElsewhere("search");
    await open("Wiki");
    await standing("All of acme", "connected");
    assert(!(await field("erase").isChecked()), "a withdrawn approval is ticked again");
  }

  async function aSaveWithoutAnAnswerDoesNotComeBack() {
    await field("erase").check();
    const url = /custom_wiki\/tools$/;
    // To the page, this looks the same as a save that went through and that someone else has since undone.
    const loseAnswer = (route) => (route.request().method() === "PUT" ? route.abort() : route.continue());
    await page.route(url, loseAnswer);
    await button("Save approvals").click();
    await shows("Your unsaved choice for erase was dropped, since no answer came");
    await page.unroute(url, loseAnswer);
    assert(!(await field("erase").isChecked()), "a withdrawn approval is ticked again");

    // A save that arrives late ends the warning.
    await approveElsewhere("search", "erase");
    await loses("was dropped");
    await approveElsewhere("search");
    await page.getByRole("checkbox", { name: "erase", checked: false }).waitFor();
  }

  async function aFailedSaveIsToldOnAnyScreen() {
    await field("erase").check();
    const release = await holdBack(page, "PUT", /custom_wiki\/tools$/);
    await button("Save approvals").click();
    await open("Store 1");
    upstream.tools[1].description += " And more.";
    await release();
    const told = /^Saving the approvals of Wiki, as acme \(server\), failed.\s+erase: /;
    await alert(told);
    assert.equal(await page.locator("main").getByRole("alert").count(), 0);
    await actAs("globex");
    await nav("Calls");
    await alert(told);
    await page.goto(`${address}#token=${porthole.token("acme --server --ttl 2h")}`);
    await focused(page.getByRole("heading", { name: "Tools", level: 1 }));
    await alert(told);
    await open("Wiki");
    await page
      .locator("main")
      .getByRole("alert")
      .getByText(/^erase: /)
      .waitFor();
    await loses(told);
  }

  async function slowWorkHoldsUpNoOtherButton() {
    const credentials = { token: BEARER };
    await api("connections", { connector_id: "custom_wiki", scheme: "bearer", subject: "bob", credentials });
    await standing("All of acme", "connected");
    const release = await holdBack(page, "GET", /connections\/[^/]+\/tools$/);
    await button("Review tools: All of acme").click();
    await button("Disconnect: bob").click();
    await button("Disconnect: bob").waitFor({ state: "detached" });
    await release();
  }

  async function nothingTypedPassesToAnotherConnector() {
    await field("erase").check();
    await page.getByText("Connect another").click();
    await field("Token").fill("for the old server");
    await field("Subject").fill("ann");
    await api(await wikiConnection(), undefined, "DELETE");
    await api("connectors/custom_wiki", undefined, "DELETE");
    await addConnectedWiki();
    await shows("Your unsaved choice for erase was dropped");
    await page.getByRole("checkbox", { name: "erase", checked: false }).waitFor();
    await shows("the credentials were cleared");
    assert.deepEqual([await field("Token").inputValue(), await field("Subject").inputValue()], ["", "ann"]);

    // The connector changes too late for the page to notice.
    const moved = { id: "custom_wiki", name: "Wiki", endpoint: `${upstream.origin}/none`, schemes: ["bearer"] };
    const overtake = (route) => api("connectors", moved).then(() => route.continue());
    await page.route("**/v1/agents/connections", overtake, { times: 1 });
    await connect("for the old endpoint");
    await alert("Nothing was connected");
    assert.deepEqual((await api("connections?connector_id=custom_wiki&subject=ann")).items, []);
  }

  async function aBuiltInTakesInputsAndTheTenantsOwnClient() {
    await open("Tracker");
    assert.match(await region("OAuth scopes").innerText(), /issues:read\s+teams:read/);
    await field("door").selectOption("oauth");
    await field("team").fill("Not valid");
    await field("Client id").fill("acme-client");
    await field("Client secret").fill("acme-secret");
    await button("Connect").click();
    await alert(/^team: /);
    await field("team").fill("docks");
    await inspect(page, "built-in");
    await button("Connect").click();

    await button("Cancel").click();
    await alert("The consent was declined");
    await standing("All of acme", "pending");
    assert.doesNotMatch(await page.evaluate(() => JSON.stringify(globalThis.sessionStorage)), /acme-secret/);

    upstream.grants = false;
    await button("Authorize: All of acme").click();
    await button("Continue").click();
    await alert(/The consent failed: .*invalid_client/);

    upstream.grants = true;
    await button("Authorize: All of acme").click();
    await button("Continue").click();
    await shows("The account is connected.");
    await standing("All of acme", "connected");
    await shows("door oauth, team docks");
    assert.equal(upstream.authorizedAt, "/authorize/docks");
    const sent = new URLSearchParams(upstream.tokenRequest);
    assert.deepEqual([sent.get("client_id"), sent.get("client_secret")], ["acme-client", "acme-secret"]);
    await button("Disconnect: All of acme").click();
    await loses("The account is connected.");
  }

  async function aTenantsTokensShareOneForm() {
    await page.goto(`${address}#token=${porthole.token("acme --server --subject ann")}`);
    await focused(page.getByRole("heading", { name: "Tools", level: 1 }));
    await open("Store 1");
    await page.getByText("Connect another").click();
    await field("Token").fill("Ann's own");
    await field("erase").check();
    const release = await holdBack(page, "PUT", /custom_store_1\/tools$/);
    await button("Save approvals").click();
    await actAs("acme (");
    await page.getByRole("checkbox", { name: "erase", checked: true }).waitFor();
    assert.equal(await page.getByText("was dropped").count(), 0);
    assert.equal(await field("Subject").inputValue(), "ann");
    await release();
    await loses("unsaved change");
  }

  async function aToolIsApprovedByKeyboardAlone() {
    const press = async (locator, key = "Enter") => {
      await tabTo(locator);
      await page.keyboard.press(key);
    };
    const type = async (name, text) => {
      await tabTo(field(name));
      await page.keyboard.type(text);
    };
    await press(page.getByRole("navigation", { name: "Views" }).getByRole("link", { name: "Catalog" }));
    await focused(page.getByRole("heading", { name: "Catalog", level: 1 }));
    await press(link("Add a custom connector"));
    await focused(page.getByRole("heading", { name: "Add a custom connector" }));
    await type("Name", "Keys");
    await type("Endpoint", `${upstream.origin}/bearer`);
    await press(field("Bearer token"), "Space");
    await press(button("Add connector"));
    await focused(page.getByRole("heading", { name: "Keys" }));

    await type("Token", BEARER);
    await page.keyboard.press("Enter");
    await standing("All of acme", "connected");
    await press(field("search"), "Space");
    await press(button("Save approvals"));
    await shows("The approvals are saved");
    assert.deepEqual(await approved("custom_keys"), ["search"]);

    await press(button("Delete connector"));
    await alert("has connections");
    await press(button("Disconnect: All of acme"));
    await loses("has connections");
    await press(button("Delete connector"));
    await focused(page.getByRole("heading", { name: "Catalog", level: 1 }));
  }
});
await porthole.stop();
