// The screen that searches the catalog.
import { h } from "../../parts/dom.js";
import { text } from "../../parts/fields.js";
import { badge, counted, empty, heading, loaded, showMore } from "../../parts/widgets.js";
import { api } from "../../state/api.js";
import { listOf, resource } from "../../state/resources.js";
import { draft, redraw } from "../../state/store.js";
import { exchangeApprovals } from "./model.js";

/** @import { Resource } from "../../state/resources.js" */
/** @import { Session } from "../../state/sessions.js" */
/** @import { Connection, Connector } from "./model.js" */

/** How long typing must pause before a search, in milliseconds. */
const PAUSE = 150;
/** How often each card's state is read, in milliseconds. */
const CARDS_EVERY = 10_000;

let timer = 0;

/** @param {Session} session */
export function catalogScreen(session) {
  const view = draft(["catalog"], { typed: "", search: "", pages: 1 });
  const onInput = () => {
    clearTimeout(timer);
    timer = setTimeout(() => {
      Object.assign(view, { search: view.typed.trim().toWellFormed(), pages: 1 });
      redraw();
    }, PAUSE);
  };
  const name = "Search the catalog";
  const box = text(view, "typed", { type: "search", placeholder: name, "aria-label": name, maxlength: 120, onInput });
  /** @type {Resource<{ items: Connector[], hasMore: boolean }>} */
  const found = listOf(session, `connectors?${new URLSearchParams({ q: view.search, limit: "48" })}`, view);
  const results = loaded(found, ({ items }) =>
    items.length > 0
      ? h(
          "ul",
          { class: "connectors" },
          items.map((connector) => card(session, connector)),
        )
      : empty("No connector matches", h("p", {}, "Any MCP server can be added as a custom connector.")),
  );
  return [
    heading("h1", "Catalog"),
    h(
      "p",
      { class: "lead" },
      `Services that ${session.tenant} can connect. Agents see only the tools that you approve.`,
    ),
    h("div", { class: "toolbar" }, box, h("a", { class: "button", href: "#/catalog/-" }, "Add a custom connector")),
    results,
    showMore(found, view, ".connectors"),
  ];
}

/**
 * @param {Session} session
 * @param {Connector} connector
 */
function card(session, { id, name, category, description, custom }) {
  const title = h("div", { class: "actions" }, h("strong", {}, name), custom && badge("custom"));
  const standing = h("div", { class: "actions standing" }, standingOf(session, id));
  const link = h(
    "a",
    { class: "card", href: `#/catalog/${id}` },
    title,
    h("small", {}, category),
    h("p", {}, description),
    standing,
  );
  return h("li", { key: id }, link);
}

/**
 * Counts connections and approvals. No server is asked, so it does not say that a connection works.
 * @param {Session} session
 * @param {string} id
 */
function standingOf(session, id) {
  /** @type {() => Promise<[{ items: Connection[], has_more: boolean }, { approved: unknown[] }]>} */
  const read = () =>
    Promise.all([api(session, `connections?connector_id=${id}&limit=50`), exchangeApprovals(session, id)]);
  const { value, error } = resource(session, ["standing", id], read, CARDS_EVERY);
  if (!value) return error ? badge("state unknown", "warn") : undefined;
  const [{ items, has_more }, { approved }] = value;
  const waiting = items.filter(({ status }) => status !== "connected");
  return [
    items.length === 0
      ? h("small", {}, "Not connected")
      : badge(`${has_more ? "over " : ""}${counted(items.length, "connection")}`, "own"),
    approved.length > 0 && badge(`${counted(approved.length, "tool")} approved`, "own"),
    waiting.length > 0 && badge("needs authorization", "warn"),
  ];
}
