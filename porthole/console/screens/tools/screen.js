// The screen that lists a caller's tools and runs one.
import { h } from "../../parts/dom.js";
import { text } from "../../parts/fields.js";
import { runForm, runResult, runSql } from "../../parts/runner.js";
import { empty, heading, loaded, shell } from "../../parts/widgets.js";
import { api } from "../../state/api.js";
import { resource, toolsOf } from "../../state/resources.js";
import { basisOf } from "../../state/runs.js";
import { draft, focusOn } from "../../state/store.js";
import { INSPECT_SCOPE, command } from "../../state/token.js";
import { argumentsForm } from "./arguments.js";

/** @import { Tool } from "../../state/api.js" */
/** @import { Session } from "../../state/sessions.js" */

/** More tools than this get a filter. */
const FEW = 8;

/**
 * @param {Session} session
 * @param {string | undefined} wanted The name in the address.
 */
export function toolsScreen(session, wanted) {
  const view = draft(["tools"], { chosen: "", filter: "" });
  view.chosen = wanted || view.chosen;
  const listed = toolsOf(session);
  const tools = listed.value ?? [];
  const tool = view.chosen ? tools.find(({ name }) => name === view.chosen) : tools[0];
  const filter = text(view, "filter", { type: "search", placeholder: "Filter", "aria-label": "Filter tools" });
  const hasFilter = tools.length > FEW;
  const side = [heading("h1", "Tools"), hasFilter && filter, list(tools, tool, hasFilter ? view.filter : "")];
  const why = h(
    "p",
    {},
    "A tool may need a scope or a subject that this token lacks. A connector's tools need approval.",
  );
  const missing = empty(tools.length > 0 ? `This caller has no tool ${view.chosen}` : "This caller has no tools", why);
  const detail = loaded(listed, () => (tool ? workbench(session, tool) : missing));
  return [h("div", { class: "stack" }, side), h("section", { class: "stack" }, detail)];
}

/**
 * @param {Tool[]} tools
 * @param {Tool | undefined} chosen
 * @param {string} filter
 */
function list(tools, chosen, filter) {
  const words = filter.trim().toLowerCase();
  const found = tools.filter(({ name, description }) => `${name} ${description}`.toLowerCase().includes(words));
  const buttons = found.map(({ name }) => {
    const onClick = () => {
      history.replaceState(null, "", `#/tools/${name}`);
      focusOn("#tool");
    };
    const breakable = name.split(/(?<=__)/).map((part) => [part, h("wbr")]);
    return h("button", { key: name, onClick, "aria-current": name === chosen?.name }, breakable);
  });
  return h(
    "nav",
    { "aria-label": "Tools" },
    buttons,
    words && found.length === 0 && h("small", {}, "No tool matches."),
  );
}

/**
 * @param {Session} session
 * @param {Tool} tool
 */
function workbench(session, tool) {
  const { name } = tool;
  const form = argumentsForm(tool);
  const runner = { session, key: `tool ${name}`, call: () => ({ name, arguments: form.read() }) };
  return [
    h("div", { class: "tool-title" }, heading("h2", name, "tool"), h("p", { class: "prose" }, tool.description)),
    runForm(runner, "Arguments", form.fields, form.toggle),
    runResult(runner),
    runSql(runner),
    h(
      "section",
      { "aria-label": "What it reads", class: "reads" },
      h("h3", {}, "What it reads"),
      outline(session, name),
    ),
  ];
}

/**
 * What all calls of a tool have in common.
 * @param {Session} session
 * @param {string} name
 */
function outline(session, name) {
  if (!session.config) {
    return [
      h("small", {}, `The SQL or URL is shown to a server token with the scope ${INSPECT_SCOPE}:`),
      shell(command(session)),
    ];
  }
  /** @type {() => Promise<{ name: string, reads: string }[]>} */
  const read = async () => (await api(session, "tools")).items;
  return loaded(resource(session, ["outlines", basisOf(session, name)], read, 10_000), (items) => {
    const reads = items.find((item) => item.name === name)?.reads ?? "";
    const parts = reads.split(/(:(?:tenant|subject)\b|<(?:tenant|subject)>)/);
    const marked = parts.map((part, index) => (index % 2 === 1 ? h("b", {}, part) : part));
    return [h("small", {}, "An outline of all its calls, with the caller's identity marked."), h("pre", {}, marked)];
  });
}
