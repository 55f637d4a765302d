// The screen that shows who can read what: a diagram of the declared tables, and the rules of the chosen one.
import { h } from "../../parts/dom.js";
import { select, text } from "../../parts/fields.js";
import { counted, empty, heading, loaded, smallButton, warning } from "../../parts/widgets.js";
import { api } from "../../state/api.js";
import { resource } from "../../state/resources.js";
import { draft, focusOn, reveal, state } from "../../state/store.js";
import { findings, linkTo, tableDetail } from "./detail.js";
import { diagram, legend } from "./diagram.js";

/** @import { Source, Table } from "./model.js" */

/** Each read checks the live schema, so it is seldom repeated while the config stays the same. */
const CHECKED_EVERY = 15_000;
/** With more tables than this, choosing one leaves only its neighbours in the diagram. */
const MANY = 24;

/** @param {import("../../state/sessions.js").Session} session */
export function tablesScreen(session) {
  /** @type {() => Promise<Source[]>} */
  const read = async () => (await api(session, "tables")).items;
  const basis = JSON.stringify([state.configChanges, session.config?.withheld]);
  const sources = resource(session, ["tables"], read, CHECKED_EVERY, basis);
  const view = draft(["tables"], { source: "" });
  const all = sources.value ?? [];
  const source = all.find(({ name }) => name === view.source) ?? all.find(({ tables }) => tables.length > 0) ?? all[0];
  const options = all.map(({ name }) => ({ value: name }));
  const picker =
    all.length > 1 && select(source.name, options, (name) => (view.source = name), { "aria-label": "Source" });
  return [
    h("div", { class: "toolbar" }, heading("h1", "Tables"), picker),
    h("p", { class: "lead" }, "Who can read what, by the rules that the config declares."),
    sources.value &&
      sources.origin?.basis !== basis &&
      warning("The config or the schema has changed. What is below is from before, until the database has answered."),
    loaded(sources, () => (source ? sourceView(source) : empty("The config has no database"))),
  ];
}

/** @param {Source} source */
function sourceView(source) {
  const unchecked =
    !source.is_checked && warning("The database cannot be reached, so these rules were not held against its schema.");
  if (source.tables.length === 0) {
    return [unchecked, empty(`${source.name} declares no tables`), undrawn(source), findings(source)];
  }
  const view = draft(["tables", source.name], { search: "", chosen: "" });
  const chosen = source.tables.find(({ name }) => name === view.chosen);
  const choose = (/** @type {string} */ name) => {
    view.chosen = name;
    reveal(".node[aria-pressed=true]");
    focusOn("#chosen");
  };
  const wanted = narrowed(source.tables, view.search, chosen);
  const name = "Search tables and columns";
  const search = text(view, "search", { type: "search", placeholder: name, "aria-label": name });
  const isAll = wanted.length === source.tables.length;
  const count = h(
    "small",
    { role: "status" },
    `${isAll ? "" : `${wanted.length} of `}${counted(source.tables.length, "table")}`,
  );
  const showAll = () => {
    Object.assign(view, { search: "", chosen: "" });
    focusOn("main [type=search]");
  };
  const top = h(
    "div",
    { class: "actions" },
    search,
    count,
    (!isAll || chosen) && smallButton("Show all", { onClick: showAll }),
  );
  const picture =
    wanted.length > 0
      ? diagram(source.tables, wanted, chosen, { choose, isCrowded: wanted.length > MANY })
      : empty("No table matches");
  const overview = [h("h2", {}, source.name), h("p", {}, "Choose a table to see its rules."), warned(wanted, choose)];
  const detail = chosen ? tableDetail(source.tables, chosen, choose) : overview;
  return [
    unchecked,
    h(
      "div",
      { class: "map" },
      h("section", { class: "stack" }, top, h("div", { class: "card flush" }, picture, legend())),
      h(
        "div",
        { class: "stack" },
        h("section", { class: "card stack", "aria-label": "Rules" }, detail),
        undrawn(source),
        findings(source),
      ),
    ),
  ];
}

/**
 * Without this, the diagram would pass for all that agents can read.
 * @param {Source} source
 */
function undrawn({ tools_with_own_table: tools }) {
  const why = "These tools name a table and its tenant themselves. porthole check shows what each of them reads.";
  const names = h(
    "div",
    { class: "actions" },
    tools.map((name) => h("code", {}, name)),
  );
  const attributes = { class: "card stack", "aria-label": "Not drawn" };
  return tools.length > 0 && h("section", attributes, h("h2", {}, "Not drawn"), h("p", {}, why), names);
}

/**
 * @param {Table[]} tables
 * @param {string} search
 * @param {Table | undefined} chosen
 */
function narrowed(tables, search, chosen) {
  const words = search.toLowerCase().match(/\S+/g);
  if (words) {
    const textOf = (/** @type {Table} */ one) =>
      [one.name, one.table, one.description, ...one.columns.map(({ name }) => name)].join(" ");
    return tables.filter((table) => words.every((word) => textOf(table).toLowerCase().includes(word)));
  }
  if (!chosen || tables.length <= MANY) return tables;
  /** @type {(from: Table, to: Table) => boolean} */
  const pointsAt = (from, to) => from.relations.some(({ table }) => table === to.name);
  return tables.filter((table) => table === chosen || pointsAt(table, chosen) || pointsAt(chosen, table));
}

/**
 * @param {Table[]} tables
 * @param {(name: string) => void} choose
 */
function warned(tables, choose) {
  const found = tables.filter(({ warnings, errors }) => warnings.length + errors.length > 0);
  const buttons = found.slice(0, MANY / 2).map(({ name }) => linkTo(name, choose));
  const more = found.length > buttons.length && h("small", {}, `and ${found.length - buttons.length} more`);
  const list = h("div", { class: "actions" }, buttons, more);
  return found.length > 0 && h("div", {}, h("h3", {}, "With warnings or errors"), list);
}
