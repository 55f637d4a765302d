// The screen that follows a tenant's recent calls.
import { h } from "../parts/dom.js";
import { choice } from "../parts/fields.js";
import { spell } from "../parts/json.js";
import { badge, empty, heading, loaded, table } from "../parts/widgets.js";
import { api } from "../state/api.js";
import { resource } from "../state/resources.js";
import { draft } from "../state/store.js";

/**
 * @typedef {{ time: string, subject: string | null, tool: string, outcome: string, duration_ms: unknown,
 *   bytes: number, request_id: string | null }} Call
 */

const NUMBERS = ["Took", "Size"];
const COLUMNS = ["Time", "Tool", "Outcome", ...NUMBERS, "Subject", "Request id"];

/** @param {import("../state/sessions.js").Session} session */
export function callsScreen(session) {
  const view = draft(["calls"], { isLive: true });
  /** @type {() => Promise<Call[]>} */
  const read = async () => (await api(session, "calls")).items;
  const calls = resource(session, ["calls"], read, view.isLive ? 0 : Infinity);
  const until = !view.isLive && calls.origin ? `, until ${new Date(calls.origin.at).toLocaleTimeString()}` : "";
  const headers = COLUMNS.map((name) => h("th", { class: NUMBERS.includes(name) ? "number" : undefined }, name));
  const live = choice("Live", view.isLive, (isLive) => (view.isLive = isLive));
  return [
    h("div", { class: "toolbar" }, heading("h1", "Calls"), live),
    h(
      "p",
      { class: "lead" },
      `The latest calls by ${session.tenant} on this replica${until}. Arguments and results are not kept.`,
    ),
    loaded(calls, (items) =>
      items.length > 0
        ? h("div", { class: "card flush" }, table("Recent calls", headers, items.map(row)))
        : empty("No calls yet", h("p", {}, "They appear here as agents, or you, run tools.")),
    ),
  ];
}

/** @param {Call} call */
function row({ time, subject, tool, outcome, duration_ms, bytes, request_id }) {
  const date = new Date(time);
  const isToday = date.toDateString() === new Date().toDateString();
  return h(
    "tr",
    { key: `${time} ${request_id}` },
    h(
      "td",
      {},
      h("time", { datetime: time, title: time }, isToday ? date.toLocaleTimeString() : date.toLocaleString()),
    ),
    h("td", {}, h("code", {}, tool)),
    h("td", {}, badge(outcome, outcome === "ok" ? "good" : "bad")),
    h("td", { class: "number" }, `${Number(spell(duration_ms)).toFixed(1)} ms`),
    h("td", { class: "number" }, `${bytes.toLocaleString()} B`),
    h("td", {}, subject ?? "–"),
    h("td", {}, h("small", {}, h("code", {}, request_id ?? "–"))),
  );
}
