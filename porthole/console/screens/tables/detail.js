// One table's rules in words, its columns and relations, and what `check` says of it.
import { h } from "../../parts/dom.js";
import { badge, heading } from "../../parts/widgets.js";
import { kindsOf } from "./model.js";

/** @import { Child } from "../../parts/dom.js" */
/** @import { Column, Findings, Relation, Table } from "./model.js" */

/**
 * @param {Table[]} all
 * @param {Table} table
 * @param {(name: string) => void} choose
 */
export function tableDetail(all, table, choose) {
  const link = (/** @type {string} */ name) => linkTo(name, choose);
  const own = table.relations.map((relation) => [
    [h("code", {}, relation.name), " is one of ", link(relation.table), `, by ${relation.through.join(" and ")}`],
    limitsOf(relation),
  ]);
  const back = all.flatMap((other) =>
    other.relations
      .filter((relation) => relation.table === table.name)
      .map((relation) => [
        relation.reverse
          ? [h("code", {}, relation.reverse), " are many of ", link(other.name)]
          : [link(other.name), ` points here by ${relation.name}`],
        limitsOf(relation),
      ]),
  );
  const none = "None are listed. Rules, and the computed columns and totals of other tables, may still read it.";
  const columns = table.columns.length > 0 ? table.columns.map(columnView) : [none];
  return [
    h(
      "div",
      { class: "actions" },
      heading("h2", table.name, "chosen"),
      kindsOf(table).map((kind) => badge(kind, kind)),
    ),
    table.description && h("p", { class: "prose" }, table.description),
    h(
      "dl",
      {},
      table.table !== table.name && fact("Stored as", [table.table]),
      fact("Tenant", [table.tenant.words]),
      fact("Needs the scopes", table.scopes),
      fact("A row exists only if", table.where),
      fact(
        "A row is seen by",
        table.visible.map((rule, index) => [index > 0 && h("b", {}, "or "), rule]),
      ),
    ),
    findings(table),
    h("dl", {}, fact("Columns", columns), fact("Relations", [...own, ...back])),
  ];
}

/**
 * @param {string} name
 * @param {Child[]} values
 */
function fact(name, values) {
  return values.length > 0 && [h("dt", {}, name), values.map((value) => h("dd", {}, value))];
}

/** @param {Relation} relation */
function limitsOf({ when, is_hidden }) {
  return [when.length > 0 && `, when ${when.join(" and ")}`, is_hidden && [" ", badge("rules only")]];
}

/** @param {Column} column */
function columnView({ name, type, description, scopes, computed_from }) {
  const notes = [description, computed_from && `From ${computed_from}`].filter(Boolean).join(" ");
  return [
    h("code", {}, name),
    type && [" ", h("small", {}, type)],
    scopes.map((scope) => [" ", badge(`needs ${scope}`, "scoped")]),
    notes && [" ", h("small", {}, notes)],
  ];
}

/**
 * The first line of a finding says what is the matter, and any others have what mends it.
 * @param {Findings} found
 */
export function findings({ errors, warnings }) {
  /** @type {(text: string, tone: string, word: string) => Child} */
  const show = (text, tone, word) => {
    const [first, ...rest] = text.split("\n");
    return h(
      "div",
      { class: `notice ${tone}` },
      h("span", {}, h("b", {}, `${word}: `), first),
      rest.length > 0 && h("pre", {}, rest.join("\n")),
    );
  };
  return [errors.map((text) => show(text, "bad", "Error")), warnings.map((text) => show(text, "warn", "Warning"))];
}

/**
 * @param {string} name
 * @param {(name: string) => void} choose
 */
export function linkTo(name, choose) {
  return h("button", { class: "link", onClick: () => choose(name) }, name);
}
