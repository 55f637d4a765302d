// A connector's connections, each with its true state and the next step.
import { h } from "../../parts/dom.js";
import { text } from "../../parts/fields.js";
import { badge, doing, loaded, noticeAt, showMore, smallButton } from "../../parts/widgets.js";
import { Unanswered, api } from "../../state/api.js";
import { listOf, reload, reloadAll } from "../../state/resources.js";
import { focusOn } from "../../state/store.js";
import { connectForm } from "./connect.js";
import * as consent from "./consent.js";
import { SCHEMES, approvalsOf, connectionOf, isUsable, offeredTo, viewOf } from "./model.js";

/** @import { Resource } from "../../state/resources.js" */
/** @import { Session } from "../../state/sessions.js" */
/** @import { Connection, Connector } from "./model.js" */

/**
 * @typedef {object} Connections
 * @property {Resource<{ items: Connection[], hasMore: boolean }>} list
 * @property {Connection[]} shown The list, after the chosen one if that is on a later page.
 * @property {Connection} [reviewed] The one whose server is asked for its tools.
 * @property {boolean} isUnconnected Whether it is certain that none can be asked.
 */

/** @type {Record<string, string>} */
const NEXT_STEPS = {
  pending: "Nobody has consented yet. Press Authorize.",
  needs_reauthorization: "The grant has ended, and calls fail. Press Authorize.",
  insufficient_scope: "The server refused a call for a missing permission. Press Authorize to ask for it.",
};

/**
 * @param {Session} session
 * @param {Connector} connector
 * @returns {Connections}
 */
export function connectionsOf(session, { id }) {
  const view = viewOf(session, id);
  const subject = view.subject.trim().toWellFormed();
  /** @type {Connections["list"]} */
  const list = listOf(
    session,
    `connections?${new URLSearchParams({ connector_id: id, ...(subject && { subject }) })}`,
    view,
  );
  const items = list.value?.items ?? [];
  const chosen = view.chosen ? connectionOf(session, view.chosen).value : null;
  const shown = chosen && !items.some((one) => one.id === chosen.id) ? [chosen, ...items] : items;
  const isUnconnected = list.value?.hasMore === false && subject === "" && !shown.some(isUsable);
  // The server is asked only once the approvals are read, or it would be asked again as they arrive.
  if (chosen === undefined || !approvalsOf(session, id).readAt) return { list, shown, isUnconnected };
  return { list, shown, isUnconnected, reviewed: [chosen ?? [], shown].flat().find(isUsable) };
}

/**
 * @param {Session} session
 * @param {Connector} connector
 * @param {Connections} connections
 */
export function connectionsView(session, connector, { list, shown, reviewed }) {
  const view = viewOf(session, connector.id);
  const name = "Find a subject by their whole id";
  view.isLong ||= list.value?.hasMore === true;
  const rows = shown.map((connection) => row(session, connector, connection, connection.id === reviewed?.id));
  const isFirst = list.value?.items.length === 0 && view.subject === "";
  view.isAdding ||= isFirst;
  // The browser would open it at once, but send its `toggle` event only later.
  const onClick = (/** @type {Event} */ event) => {
    event.preventDefault();
    view.isAdding = !view.isAdding;
  };
  const adding = [h("summary", { onClick }, isFirst ? "Connect" : "Connect another"), connectForm(session, connector)];
  // A search must not take away the tools that are being reviewed.
  const onInput = () => (view.chosen = reviewed?.id ?? view.chosen);
  const search = { type: "search", placeholder: name, "aria-label": name, maxlength: 256, onInput };
  return [
    view.isLong && text(view, "subject", search),
    loaded(list, ({ items }) => [
      rows.length > 0 && h("ul", { class: "card flush rows connections" }, rows),
      view.subject !== "" && items.length === 0 && h("small", {}, "That subject has no connection."),
    ]),
    showMore(list, view, ".connections"),
    noticeAt(`connect ${connector.id}`),
    h("details", { class: "card", open: view.isAdding }, adding),
  ];
}

/**
 * @param {Session} session
 * @param {Connector} connector
 * @param {Connection} connection
 * @param {boolean} isReviewed
 */
function row(session, connector, connection, isReviewed) {
  const owner = connection.subject ?? `All of ${session.tenant}`;
  const placeOf = (/** @type {string} */ name) => `${name} ${connection.id}`;
  /** @type {(name: string, work: () => Promise<void>, change?: string) => import("../../parts/dom.js").Child} */
  const button = (name, work, change) =>
    smallButton(name, { "aria-label": `${name}: ${owner}`, ...doing("onClick", placeOf(name), work, change) });
  const review = async () => {
    viewOf(session, connector.id).chosen = connection.id;
    await reloadAll(session);
    if (isReviewed) await reload(offeredTo(session, connection));
    focusOn("#offered");
  };
  const disconnect = async () => {
    if (!confirm(`Disconnect ${connector.name} for ${owner}? Its credentials are erased.`)) return;
    await api(session, `connections/${connection.id}`, { method: "DELETE" });
    await reloadAll(session);
    focusOn("#connections");
  };
  const buttons = [
    isUsable(connection) && button("Review tools", review),
    connection.scheme === "oauth2_code" && button("Authorize", () => consent.begin(session, connection)),
    button("Disconnect", disconnect, `Disconnecting ${connector.name} for ${owner}`),
  ];
  const { word, tone, step } = standingOf(session, connection, isReviewed);
  const inputs = Object.entries(connection.inputs).map(([name, value]) => `, ${name} ${value}`);
  const facts = h("small", {}, SCHEMES[connection.scheme] ?? connection.scheme, inputs);
  const old =
    `It keeps the endpoint of revision ${connection.revision}. ` +
    `If revision ${connector.revision} has another one, disconnect it and connect again.`;
  return h(
    "li",
    { class: "stack", key: connection.id },
    h("div", { class: "owner" }, h("strong", {}, owner), badge(word, tone), facts),
    step && h("small", {}, step),
    connection.revision < connector.revision && h("small", { class: "notice warn" }, old),
    h("div", { class: "actions" }, buttons),
    ["Authorize", "Disconnect"].map((name) => noticeAt(placeOf(name))),
  );
}

/**
 * The store's `connected` only means that credentials were given. It is green once the server has taken them.
 * @param {Session} session
 * @param {Connection} connection
 * @param {boolean} isReviewed
 * @returns {{ word: string, tone?: string, step?: string }}
 */
function standingOf(session, connection, isReviewed) {
  const { status, scheme } = connection;
  if (status !== "connected") return { word: status.replace("_", " "), tone: "warn", step: NEXT_STEPS[status] };
  if (!isReviewed) return { word: "not checked" };
  const { value, error } = offeredTo(session, connection);
  if (error instanceof Unanswered) return { word: "not checked" };
  if (!error) return value ? { word: "connected", tone: "good" } : { word: "checking" };
  const cure = scheme === "bearer" ? "If the token is wrong, disconnect and connect again with the right one. " : "";
  return { word: "failing", tone: "bad", step: `Its server listed no tools. ${cure}Review tools asks again.` };
}
