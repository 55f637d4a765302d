// The screen on which a question is put to a query tool, from menus.
import { h } from "../../parts/dom.js";
import { field, menu, select } from "../../parts/fields.js";
import { runForm, runResult, runSql } from "../../parts/runner.js";
import { empty, heading, listing, loaded } from "../../parts/widgets.js";
import { resource, toolsOf } from "../../state/resources.js";
import { basisOf } from "../../state/runs.js";
import { draft } from "../../state/store.js";
import { copyButton, copyResult } from "./copy.js";
import { questionFields } from "./form.js";
import { describe, offerFrom } from "./offer.js";
import { argumentsOf, blankQuestion, outputsOf, plotOf } from "./question.js";

/** @import { Child } from "../../parts/dom.js" */
/** @import { Call, Tool } from "../../state/api.js" */
/** @import { Session } from "../../state/sessions.js" */

/** No other kind of tool has all of these arguments. */
const QUERY_KEYS = ["table", "select", "filters", "any_of", "related", "totals", "order_by"];
/** Each read of a description is a call with an audit record, so it is seldom read again while its tool stays the same. */
const DESCRIBED_EVERY = 300_000;

/** @param {Session} session */
export function queryToolsOf(session) {
  const isQuery = (/** @type {Tool} */ tool) => QUERY_KEYS.every((key) => tool.inputSchema.properties?.[key]);
  return toolsOf(session).value?.filter(isQuery) ?? [];
}

/** @param {Session} session */
export function exploreScreen(session) {
  const view = draft(["explore"], { tool: "" });
  const queries = queryToolsOf(session);
  const chosen = (queries.find(({ name }) => name === view.tool) ?? queries[0])?.name;
  const options = queries.map(({ name }) => ({ value: name }));
  const picker =
    queries.length > 1 && select(chosen, options, (name) => (view.tool = name), { "aria-label": "Query tool" });
  const none = empty("This caller has no query tool", h("p", {}, "porthole init --query drafts one."));
  return [
    h("div", { class: "toolbar" }, heading("h1", "Explore"), picker),
    h("p", { class: "lead" }, "Put a question to the query tool, with the names that this caller may use."),
    loaded(toolsOf(session), (tools) => (chosen ? explorer(session, chosen, tools) : none)),
  ];
}

/**
 * @param {Session} session
 * @param {string} query The tool's name.
 * @param {Tool[]} tools
 */
function explorer(session, query, tools) {
  const describer = tools.find(({ _meta }) => _meta?.["porthole/describes"] === query);
  if (!describer) {
    const how = h(
      "p",
      {},
      "Explore takes its names from there. Add one to the config's tools, with the query tool's source:",
    );
    return empty(
      `This caller has no tool that describes ${query}`,
      how,
      h("pre", {}, `describe: { source: SOURCE, describe: ${query} }`),
    );
  }
  const basis = basisOf(session, query);
  const overview = resource(
    session,
    ["overview", query],
    () => describe(session, describer.name, {}),
    DESCRIBED_EVERY,
    basis,
  );
  return loaded(overview, ({ tables, note }) => {
    if (tables.length === 0) return empty("This caller may read no tables");
    const view = draft(["explore", query], { table: tables[0].name });
    const table = tables.find(({ name }) => name === view.table);
    const options = tables.map(({ name }) => ({ value: name }));
    const picker = field("table", { label: "Table", hint: table?.description ?? note }, (own) =>
      menu(view, "table", options, own),
    );
    const read = () => offerFrom(session, describer.name, view.table);
    const offer = table && resource(session, ["offer", query, view.table], read, DESCRIBED_EVERY, basis);
    const missing = empty(`This caller cannot use ${view.table}`);
    const rest = offer ? loaded(offer, (value) => workbench(session, query, value)) : missing;
    return h("div", { class: "explorer" }, h("div", { class: "card picker" }, picker), rest);
  });
}

/**
 * @param {Session} session
 * @param {string} name
 * @param {import("./offer.js").Offer} offer
 * @returns {Child}
 */
function workbench(session, name, offer) {
  const question = draft(["question", name, offer.table.name], blankQuestion());
  const call = { name, arguments: argumentsOf(question, offer) };
  const runner = {
    session,
    key: `explore ${name} ${offer.table.name}`,
    call: () => call,
    plot: plotOf(outputsOf(question, offer)),
  };
  return [
    runForm(runner, "Question", questionFields(question, offer), copyButton(call)),
    h(
      "div",
      { class: "stack answer" },
      copyResult(session, call, offer),
      runResult(runner),
      listing("The call", written(call)),
      runSql(runner),
    ),
  ];
}

/**
 * The call as JSON, with each argument on a line.
 * @param {Call} call
 */
function written({ name, arguments: values }) {
  const lines = Object.entries(values).map(([key, value]) => {
    const spaced = JSON.stringify(value, null, 1)
      .replace(/([[{])\n\s*|\n\s*([\]}])/g, "$1$2")
      .replace(/\n\s*/g, " ");
    return `    ${JSON.stringify(key)}: ${spaced}`;
  });
  return `{\n  "name": ${JSON.stringify(name)},\n  "arguments": {\n${lines.join(",\n")}\n  }\n}`;
}
